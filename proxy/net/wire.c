#include "proxy/net/wire.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/value/memory.h"

/* About what a connection holds, with its channel, while it is in the middle of a TLS record. */
#define PLAIN_WIRE_BYTES KIB
#define TLS_WIRE_BYTES (40 * KIB)
/* From here on, bytes go to the socket from where they are. */
#define UNCOPIED_BYTES (32 * KIB)
/* Far more than a server's session tickets. Reading an endless run of them would never give the loop back. */
#define MOST_DATALESS_BYTES (256 * KIB)

/* All wires read into these, and no read leaves anything in them that another needs. The second has room for
 * what OpenSSL holds of a record that the last read left unfinished. */
static char received[WIRE_READ_BYTES];
static char decrypted[WIRE_READ_BYTES + SSL3_RT_MAX_PLAIN_LENGTH];
static struct slice undecrypted;

static void on_ready(struct watch *socket)
{
    struct wire *wire = OWNER_OF(socket, struct wire, socket);
    wire->ready(wire->owner);
}

static const char *words_for(int error)
{
    return error ? strerror(error) : "the API closed the connection";
}

static enum wire_result end_with(struct wire *wire, enum wire_end end, const char *cause)
{
    if (!wire->end) {
        wire->end = end;
        wire->cause = cause;
    }
    return WIRE_FAILED;
}

static ssize_t receive(struct wire *wire, char *into, size_t count)
{
    ssize_t length = socket_read(&wire->socket, into, count);
    /* A write that fails takes the socket's error, so the end that follows only seems orderly. */
    if (length < 0 && !errno && wire->has_shaken_hands)
        end_with(wire, WIRE_CUT, "the API closed the connection without TLS's close alert");
    else if (length < 0)
        end_with(wire, errno || wire->tls || wire->write_failed ? WIRE_CUT : WIRE_CLOSED, words_for(errno));
    return length;
}

/* The first handshake reads exactly what it needs from the socket, so that what follows it stays there. */
static int supply_records(BIO *bio, char *into, size_t count, size_t *supplied)
{
    struct wire *wire = BIO_get_data(bio);
    struct slice piece = slice_take(undecrypted, count);
    undecrypted = slice_skip(undecrypted, count);
    if (piece.length)
        memcpy(into, piece.data, piece.length);
    ssize_t length =
        piece.length || wire->has_shaken_hands ? (ssize_t)piece.length : receive(wire, into, count);
    BIO_clear_retry_flags(bio);
    if (length <= 0)
        BIO_set_retry_read(bio);
    *supplied = (size_t)GREATER(length, 0);
    return length > 0;
}

static int gather_records(BIO *bio, const char *bytes, size_t length, size_t *taken)
{
    struct wire *wire = BIO_get_data(bio);
    outbox_add(&wire->output, (struct slice){bytes, length});
    *taken = length;
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* OpenSSL never touches the socket, so its writes cannot block or fail, and many records share a call. */
static BIO *bio_new(struct wire *wire)
{
    static BIO_METHOD *method;
    if (!method) {
        method = memory_checked(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "wire"));
        BIO_meth_set_read_ex(method, supply_records);
        BIO_meth_set_write_ex(method, gather_records);
        BIO_meth_set_ctrl(method, control);
    }
    BIO *bio = memory_checked(BIO_new(method));
    BIO_set_data(bio, wire);
    BIO_set_init(bio, 1);
    return bio;
}

struct wire *wire_new(int descriptor, SSL *tls)
{
    struct wire *wire = NEW(struct wire);
    if (!watch_start(&wire->socket, descriptor, on_ready)) {
        close(descriptor);
        SSL_free(tls);
        free(wire);
        return NULL;
    }
    wire->tls = tls;
    wire->charge.account = &own_account;
    charge_set(&wire->charge, tls ? TLS_WIRE_BYTES : PLAIN_WIRE_BYTES);
    wire->output.wipes = !tls;
    if (tls) {
        BIO *bio = bio_new(wire);
        SSL_set_bio(tls, bio, bio);
    }
    return wire;
}

void wire_free(struct wire *wire)
{
    if (!wire)
        return;
    /* Output that is still waiting is never sent: its owner may have taken it for unsent. */
    bool is_sound = wire->end <= WIRE_CLOSED && !wire->write_failed && outbox_length(&wire->output) == 0;
    if (is_sound && wire->tls && SSL_is_init_finished(wire->tls)) {
        SSL_shutdown(wire->tls);
        ERR_clear_error();
        wire_flush(wire);
    }
    SSL_free(wire->tls);
    watch_close(&wire->socket);
    outbox_release(&wire->output);
    charge_set(&wire->charge, 0);
    free(wire);
}

/* Under TLS 1.3 the verdict on a client certificate comes after our side of the handshake (RFC
 * 8446, 4.4.2.4). */
static bool rejects_certificate(int reason)
{
    int alert = reason - SSL_AD_REASON_OFFSET;
    return (alert >= SSL_AD_BAD_CERTIFICATE && alert <= SSL_AD_CERTIFICATE_UNKNOWN) ||
           alert == SSL_AD_UNKNOWN_CA || alert == SSL_AD_CERTIFICATE_REQUIRED;
}

static enum wire_result tls_failure(struct wire *wire, int result)
{
    int kind = SSL_get_error(wire->tls, result);
    if (kind == SSL_ERROR_WANT_READ)
        return wire->end ? WIRE_FAILED : WIRE_LATER;
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    if (kind != SSL_ERROR_SSL)
        return end_with(wire, kind == SSL_ERROR_ZERO_RETURN ? WIRE_CLOSED : WIRE_CUT, words_for(0));
    long verdict = SSL_get_verify_result(wire->tls);
    if (verdict != X509_V_OK)
        return end_with(wire, WIRE_DISTRUSTED, X509_verify_cert_error_string(verdict));
    const char *cause = ERR_reason_error_string(error);
    return end_with(wire, rejects_certificate(ERR_GET_REASON(error)) ? WIRE_REJECTED : WIRE_TLS_BROKEN,
                    cause ? cause : "TLS was not followed");
}

/* Another's error would pass for ours. */
static void clear_tls_errors(void)
{
    if (ERR_peek_error())
        ERR_clear_error();
}

enum wire_result wire_handshake(struct wire *wire)
{
    clear_tls_errors();
    int result = SSL_do_handshake(wire->tls);
    wire->has_shaken_hands = result == 1;
    if (wire->has_shaken_hands)
        return WIRE_DONE; /* its last records go out with the first request */
    enum wire_result state = tls_failure(wire, result);
    return wire_flush(wire) == WIRE_FAILED ? WIRE_FAILED : state;
}

struct slice wire_protocol(const struct wire *wire)
{
    const unsigned char *protocol = NULL;
    unsigned length = 0;
    if (wire->tls)
        SSL_get0_alpn_selected(wire->tls, &protocol, &length);
    return (struct slice){(const char *)protocol, length};
}

static struct slice decrypt(struct wire *wire, struct slice records)
{
    size_t length = 0;
    int count = 0;
    uint64_t mark = wire_mark(wire);
    clear_tls_errors();
    for (undecrypted = records; undecrypted.length && !wire->end;) {
        count = SSL_read(wire->tls, decrypted + length, (int)(sizeof decrypted - length));
        if (count > 0)
            length += (size_t)count;
        else
            tls_failure(wire, count);
    }
    undecrypted = (struct slice){0};
    /* A session ticket makes OpenSSL take 16 KiB for writing, which it keeps until the next write.
     * Before 3.0.14 this call is safe only between records (CVE-2024-4741). */
    if (count > 0 && !SSL_has_pending(wire->tls))
        SSL_free_buffers(wire->tls);
    wire->dataless_bytes = length ? 0 : wire->dataless_bytes + records.length;
    if (wire->dataless_bytes > MOST_DATALESS_BYTES)
        end_with(wire, WIRE_TLS_BROKEN, "the API keeps sending TLS records that hold no data");
    /* The peer has asked something of TLS, and may wait for the reply before it goes on. */
    if (wire_mark(wire) > mark && !wire->end)
        wire_flush(wire);
    return (struct slice){decrypted, length};
}

enum wire_result wire_read_up_to(struct wire *wire, size_t most, struct slice *bytes)
{
    *bytes = (struct slice){0};
    while (bytes->length == 0 && !wire->end) {
        ssize_t count = receive(wire, received, LESSER(most, sizeof received));
        if (count == 0)
            return WIRE_LATER;
        *bytes = (struct slice){received, (size_t)GREATER(count, 0)};
        if (wire->tls)
            *bytes = decrypt(wire, *bytes);
    }
    return bytes->length ? WIRE_DONE : WIRE_FAILED;
}

bool wire_is_readable(const struct wire *wire)
{
    return wire->socket.readable || wire->end;
}

void wire_look_again(struct wire *wire)
{
    wire->socket.readable = true;
}

static enum wire_result send_with(struct wire *wire, struct slice more)
{
    if (!wire->write_failed && !outbox_send(&wire->output, &wire->socket, more, 0)) {
        wire->write_failed = true;
        wire->cause = wire->end ? wire->cause : words_for(errno);
    }
    if (wire->write_failed)
        return WIRE_FAILED;
    return outbox_length(&wire->output) ? WIRE_LATER : WIRE_DONE;
}

void wire_write(struct wire *wire, struct slice bytes)
{
    if (!wire->tls && bytes.length >= UNCOPIED_BYTES) {
        send_with(wire, bytes);
    } else if (!wire->tls) {
        outbox_add(&wire->output, bytes);
    } else if (bytes.length && !wire->write_failed) {
        outbox_end(&wire->output, bytes.length + bytes.length / 256 + 64); /* with what records add */
        if (SSL_write(wire->tls, bytes.data, (int)bytes.length) <= 0) {
            tls_failure(wire, 0);
            end_with(wire, WIRE_TLS_BROKEN, "the API renegotiated TLS in the middle of a request");
            wire->write_failed = true;
        }
    }
}

enum wire_result wire_flush(struct wire *wire)
{
    return send_with(wire, (struct slice){0});
}

uint64_t wire_mark(const struct wire *wire)
{
    return wire->output.total_sent + outbox_length(&wire->output);
}
