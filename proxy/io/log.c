/* Lines wait in a bounded queue for a thread that does the writing. Making standard error non-blocking
 * instead would change it for every process that shares it, and would not help with a slow disk. */
#include "proxy/io/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "policy/value/memory.h"
#include "proxy/io/log_line.h"
#include "proxy/io/loop.h"
#include "proxy/io/terminal.h"

enum {
    QUEUE_BYTES = 2 * MIB,
    QUEUE_INFO_BYTES = QUEUE_BYTES / 2, /* so that lines about calls cannot crowd out failures */
    KEPT_BYTES = 64 * KIB,              /* a queue that grew past this gives its memory back */
    GATHER_MS = 2,
    CLOSE_PATIENCE_MS = 1000,
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer lines;
    int64_t unreported; /* dropped since the last line that said so */
    bool open;          /* while it is not, whoever logs does the writing */
    bool closing;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static pthread_t writer;
static bool on_terminal;
static bool in_colour;
static _Atomic uint64_t dropped;

static void append_line(struct buffer *out, enum log_level level, const char *event, struct slice members)
{
    struct log_entry entry = {wall_now(), level, event, members};
    if (on_terminal)
        log_line_text(out, &entry, in_colour);
    else
        log_line_json(out, &entry);
}

static bool write_whole(struct slice bytes)
{
    while (bytes.length) {
        ssize_t count = write(STDERR_FILENO, bytes.data, bytes.length);
        if (count >= 0)
            bytes = slice_skip(bytes, (size_t)count);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* As many lines as fit in PIPE_BUF bytes, and at least one. A pipe takes that much whole or not at all, so
 * neither another writer nor an exit during a stall cuts a line. */
static struct slice first_lines(struct slice lines)
{
    const char *last = memrchr(lines.data, '\n', LESSER(lines.length, PIPE_BUF));
    return slice_take(lines, (last ? (size_t)(last - lines.data) : slice_find(lines, '\n')) + 1);
}

static void write_lines(struct slice lines)
{
    while (lines.length && write_whole(first_lines(lines)))
        lines = slice_skip(lines, first_lines(lines).length);
    for (; lines.length; slice_cut(&lines, '\n'))
        dropped++;
}

static void append_drop_report(struct buffer *out, int64_t count)
{
    SCOPED(buffer_release) struct buffer members = {0};
    json_write_integer(&members, "count", count);
    append_line(out, LOG_LEVEL_WARNING, "log_dropped", buffer_slice(&members));
}

/* Waits for lines, and swaps them for the empty `batch`. False once the log has closed. */
static bool take_batch(struct buffer *batch)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.lines.length == 0 && !queue.closing)
        pthread_cond_wait(&queue.changed, &queue.lock);
    struct buffer taken = queue.lines;
    queue.lines = *batch;
    *batch = taken;
    int64_t unreported = queue.unreported;
    queue.unreported = 0;
    queue.open = batch->length > 0;
    pthread_mutex_unlock(&queue.lock);

    if (unreported)
        append_drop_report(batch, unreported);
    return batch->length > 0;
}

static void *write_until_closed(void *unused)
{
    /* While threads share a table of descriptors, every system call on a socket pays for counting references.
     * This thread needs only standard error, so it takes a table of its own where the kernel allows. */
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);
    SCOPED(buffer_release) struct buffer batch = {0};
    while (take_batch(&batch)) {
        write_lines(buffer_slice(&batch));
        buffer_truncate(&batch, 0);
        if (batch.capacity > KEPT_BYTES)
            buffer_release(&batch);
        poll(NULL, 0, GATHER_MS); /* a busy log then costs one wake-up a batch, not one a line */
    }
    return unused;
}

/* Were one of them closed, the next socket or file would take its number, and with 2 the log's lines.
 * This runs before main() can open any. Writes to them still fail. */
__attribute__((constructor)) static void occupy_standard_descriptors(void)
{
    int descriptor = 0;
    do
        descriptor = open("/dev/null", O_RDONLY);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0)
        close(descriptor);
}

void log_open(void)
{
    on_terminal = isatty(STDERR_FILENO);
    in_colour = terminal_has_colour(STDERR_FILENO);

    /* With every signal blocked, a closed pipe is an error to the writer rather than the end of Postern. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&queue.lock);
    queue.closing = false;
    queue.open = pthread_create(&writer, NULL, write_until_closed, NULL) == 0;
    pthread_mutex_unlock(&queue.lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void log_close(void)
{
    pthread_mutex_lock(&queue.lock);
    bool running = queue.open && !queue.closing;
    queue.closing = true;
    pthread_cond_signal(&queue.changed);
    pthread_mutex_unlock(&queue.lock);
    if (!running)
        return;

    wall_ms limit = wall_now() + CLOSE_PATIENCE_MS;
    struct timespec deadline = {limit / SECOND_MS, limit % SECOND_MS * 1000000};
    if (pthread_timedjoin_np(writer, NULL, &deadline) != 0)
        pthread_detach(writer);
}

/* False if the log is not open. */
static bool enqueue(struct slice line, size_t room)
{
    pthread_mutex_lock(&queue.lock);
    bool is_open = queue.open;
    if (is_open && queue.lines.length < room) {
        buffer_append(&queue.lines, line);
        pthread_cond_signal(&queue.changed);
    } else if (is_open) {
        queue.unreported++;
        dropped++;
    }
    pthread_mutex_unlock(&queue.lock);
    return is_open;
}

void log_members(enum log_level level, const char *event, struct slice members)
{
    SCOPED(buffer_release) struct buffer line = {0};
    append_line(&line, level, event, members);
    if (!enqueue(buffer_slice(&line), level == LOG_LEVEL_INFO ? QUEUE_INFO_BYTES : QUEUE_BYTES))
        write_lines(buffer_slice(&line));
}

void log_event(enum log_level level, const char *event, cJSON *fields)
{
    char *object = memory_checked(cJSON_PrintUnformatted(fields));
    log_members(level, event, (struct slice){object + 1, strlen(object) - 2});
    cJSON_free(object);
    cJSON_Delete(fields);
}

void log_message(enum log_level level, const char *event, const char *format, ...)
{
    SCOPED(buffer_release) struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&message, format, arguments);
    va_end(arguments);

    SCOPED(buffer_release) struct buffer members = {0};
    json_write_text(&members, "message", buffer_slice(&message));
    log_members(level, event, buffer_slice(&members));
}

uint64_t log_dropped_lines(void)
{
    return dropped;
}

void log_out_of_memory(void)
{
    struct pollfd reader = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&reader, 1, CLOSE_PATIENCE_MS) == 1)
        write_whole(on_terminal ? SLICE("ERROR out_of_memory\n")
                                : SLICE("{\"level\":\"error\",\"event\":\"out_of_memory\"}\n"));
    _exit(1);
}

void log_add_connection(cJSON *fields, struct slice name)
{
    json_add_text(fields, "connection", slice_cut(&name, '@'));
    if (name.length)
        json_add_text(fields, "tenant", name);
}
