/* The rules of `auth` of the type "aws". */
#include "policy/aws/source.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/table/rules.h"

static void check_companions(struct reader *reader, const struct node *node)
{
    static const struct {
        const char *key;
        const char *source;
        bool is_required;
    } companions[] = {
        {"secretAccessKey", "accessKeyId", true},      {"sessionToken", "accessKeyId", false},
        {"webIdentityToken", "roleArn", true},         {"stsUrl", "roleArn", false},
        {"credentialsToken", "credentialsUrl", false},
    };
    for (size_t i = 0; i < COUNT_OF(companions); i++) {
        bool is_chosen = node_has(node, companions[i].source);
        if (node_has(node, companions[i].key) != is_chosen && (!is_chosen || companions[i].is_required))
            fail_member(reader, node, companions[i].key, "%s when \"%s\" is set",
                        is_chosen ? "is required" : "applies only", companions[i].source);
    }
}

static void refuse_tenants_url(struct reader *reader, const struct node *node, const char *key)
{
    struct node url = node_member(node, key);
    if (reference_is_tenants(&url))
        reader_fail(reader, &url, "cannot be a tenant's: it is where Postern proves who it is");
}

/* A region that is empty was refused, or is a pattern's. */
static void place_sts(struct reader *reader, const struct node *node, struct auth_settings *auth)
{
    if (!node_has(node, "roleArn") || node_has(node, "stsUrl") || !auth->aws.region.length)
        return;
    struct slice url = aws_sts_url(auth->aws.region, reader->arena);
    if (!url.length || url_parse(&auth->token_url, url, reader->arena))
        fail_member(reader, node, "stsUrl",
                    "is required when \"region\" is not one whose STS Postern knows, such as us-east-1");
}

void finish_aws(struct reader *reader, const struct node *node, struct auth_settings *auth)
{
    auth->header = SLICE("Authorization");
    if (node_has(node, "accessKeyId") + node_has(node, "roleArn") + node_has(node, "credentialsUrl") != 1) {
        reader_fail(reader, node,
                    "must say where its keys come from, with one of \"accessKeyId\", \"roleArn\" and "
                    "\"credentialsUrl\"");
        return;
    }
    check_companions(reader, node);
    refuse_tenants_url(reader, node, "stsUrl");
    refuse_tenants_url(reader, node, "credentialsUrl");
    place_sts(reader, node, auth);
}
