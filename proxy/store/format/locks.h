/* The advisory locks of a shared store's opening, for SQL. Each has two numbers, of which this is the first.
 */
#pragma once

#define LOCK_CLASS "1347638350" /* "PSTN" */

#define LOCK_OF_OPENING "0"   /* by whoever reads the format, which 0.1 takes too */
#define LOCK_OF_MIGRATION "1" /* besides, by whoever is changing it */
#define LOCK_OF_CLAIMS "2"    /* see released.h */
#define LOCK_OF_REFRESHES "3"
