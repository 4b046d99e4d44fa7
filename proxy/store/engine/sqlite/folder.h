/* The folder of an embedded store: its lock, and the room that is kept in it for when the disk fills. */
#pragma once

#include "policy/value/buffer.h"

#define SQLITE_FILE "postern.db"
#define SQLITE_LOG_FILE SQLITE_FILE "-wal"
#define RESERVE_FILE "reserve"
/* Is there only while a repair puts it in the database's place. */
#define REPAIRED_FILE SQLITE_FILE ".repaired"

struct folder {
    struct buffer path; /* begins so that SQLite never takes it for a URI */
    int descriptor;
    int64_t largest_reserve_bytes;
    int64_t reserve_bytes;
    bool reserved; /* a file of that size holds the room */
};

/* Makes the folder if need be, and keeps other processes out. False, with a phrase in `error`, if not. */
MUST_USE bool folder_open(struct folder *folder, const char *path, struct buffer *error);
void folder_close(struct folder *folder);

/* Make the names in the folder, and those that lead to it, outlast a power cut. False with errno set. */
MUST_USE bool folder_sync(const struct folder *folder);
MUST_USE bool folder_sync_parents(const struct folder *folder);

/* -1 if there is no such file. */
int64_t folder_file_size(const struct folder *folder, const char *name);

/* What the volume has left. INT64_MAX if it does not say. */
int64_t folder_free_bytes(const struct folder *folder);

/* Sets the reserve's size, as far as the volume allows. One of another size must be taken again. */
void folder_size_reserve(struct folder *folder, int64_t bytes);
/* Takes the reserve, if as much again would still be free. */
void folder_reserve(struct folder *folder);
/* Gives the reserve back to the disk. */
void folder_release(struct folder *folder);
