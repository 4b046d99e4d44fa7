/* Certificates and keys from PEM text. Other text around the blocks is skipped, so one file may hold both. */
#pragma once

#include <openssl/x509.h>

#include "policy/value/secret.h"

typedef STACK_OF(X509) certificate_list;

/* In the order written. NULL if there is none, or if any is damaged. */
MUST_USE certificate_list *pem_certificates(struct slice pem);
/* Also from a key file's JSON. NULL if there is none, or if it is encrypted: nobody is there to type a
 * passphrase. */
MUST_USE EVP_PKEY *pem_private_key(struct secret pem);

/* For SCOPED(). */
void certificates_release(certificate_list **certificates);
void key_release(EVP_PKEY **key);
