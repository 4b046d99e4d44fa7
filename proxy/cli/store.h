/* `postern store` and its commands. */
#pragma once

int store_command(int argc, char **argv);
