/* `postern tenants`. */
#pragma once

int tenants_command(int argc, char **argv);
