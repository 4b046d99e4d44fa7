/* `postern store rekey`. */
#pragma once

int rekey_command(int argc, char **argv);
