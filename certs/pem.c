#include "certs/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "policy/value/key_file.h"
#include "policy/value/memory.h"

/* PEM that has been through JSON or a file of variables has \n for its line ends, and perhaps more of that
 * file before it on its first line. PEM itself has no backslash. */
static BIO *open_text(struct slice text)
{
    BIO *plain = memory_checked(BIO_new(BIO_s_secmem()));
    const char *begin =
        text.length ? memmem(text.data, text.length, "-----BEGIN", strlen("-----BEGIN")) : NULL;
    struct slice before = slice_take(text, begin ? (size_t)(begin - text.data) : 0);
    bool is_quoted = before.length && strchr("\"'", before.data[before.length - 1]);
    for (text = slice_skip(text, is_quoted ? before.length : 0); text.length;) {
        struct slice piece = slice_cut(&text, '\\');
        if (piece.length && BIO_write(plain, piece.data, (int)piece.length) <= 0)
            memory_exhausted();
        if (slice_starts_with(text, SLICE("n")) && BIO_write(plain, "\n", 1) <= 0)
            memory_exhausted();
        if (slice_starts_with(text, SLICE("n")) || slice_starts_with(text, SLICE("r")))
            text = slice_skip(text, 1);
    }
    BIO_set_mem_eof_return(plain, 0);
    return plain;
}

/* Errors left in the thread's queue would be blamed on its next TLS read. */
static void close_text(BIO **text)
{
    BIO_free(*text);
    ERR_clear_error();
}

/* Without this, OpenSSL prompts on the terminal. */
static int refuse_passphrase(char *into, int size, int writing, void *context)
{
    (void)into, (void)size, (void)writing, (void)context;
    return -1;
}

certificate_list *pem_certificates(struct slice pem)
{
    SCOPED(close_text) BIO *text = open_text(pem);
    certificate_list *certificates = memory_checked(sk_X509_new_null());
    for (X509 *next; (next = PEM_read_bio_X509_AUX(text, NULL, refuse_passphrase, NULL));)
        if (!sk_X509_push(certificates, next))
            memory_exhausted();
    bool reached_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    if (!reached_end || sk_X509_num(certificates) == 0)
        certificates_release(&certificates);
    return certificates;
}

EVP_PKEY *pem_private_key(struct secret pem)
{
    SCOPED(arena_release_secret) struct arena scratch = {0};
    if (key_file_is_meant(pem))
        pem = key_file_read(pem, &scratch).private_key;
    SCOPED(close_text) BIO *text = open_text(pem.revealed);
    return PEM_read_bio_PrivateKey(text, NULL, refuse_passphrase, NULL);
}

void certificates_release(certificate_list **certificates)
{
    sk_X509_pop_free(*certificates, X509_free);
    *certificates = NULL;
}

void key_release(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
    *key = NULL;
}
