#include "policy/settings/tests/loading.h"

#define API "'baseUrl':'https://api.test'"
#define TOP(text) "{'connections':{}," text "}"
#define CONNECTION(text) "{'connections':{'a':{" API "," text "}}}"
#define BASE_URL(text) "{'connections':{'a':{'baseUrl':'" text "'}}}"
#define OAUTH2(text) CONNECTION("'auth':{'type':'oauth2','tokenUrl':'https://id.test'," text "}")
#define FUNCTION(text) "{'connections':{'a':{" API "}},'functions':{'f':{'connection':'a'," text "}}}"
#define PATH(text) FUNCTION("'method':'GET','path':'" text "'")
#define PAGINATE(text) FUNCTION("'method':'GET','path':'/','paginate':{" text "}")
#define BEARER "'auth':{'type':'bearer','token':'t'}"

/* A configuration with one mistake, and how the one error begins after the file's name. */
struct mistake {
    const char *text;
    const char *error;
};

static void assert_mistakes(const struct mistake *mistakes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        SCOPED(buffer_release) struct buffer errors = {0};
        LOADED *settings = load_with((struct settings_input){0}, mistakes[i].text, &errors);
        struct slice rest = buffer_slice(&errors);
        struct slice line = slice_cut(&rest, '\n');
        if (settings || rest.length || !slice_starts_with(line, SLICE("etc/p.json: ")) ||
            !slice_starts_with(slice_skip(line, strlen("etc/p.json: ")), slice_of(mistakes[i].error)))
            fail_msg("%s\nshould give: %s\nbut gave: %s", mistakes[i].text, mistakes[i].error, errors.data);
    }
}

static void text_that_is_not_json_is_refused_by_cause_and_place(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {" \n", "line 1, column 1: the file is empty"},
        {"\xff\xfe{", "line 1, column 1: the file is saved as UTF-16"},
        {"{'connections':{}}\r\n // why", "line 2, column 2: JSON has no comments"},
        {"{'é':1, /* ' */ 'connections':{}}", "line 1, column 9: JSON has no comments"},
        {"# why\n{}", "line 1, column 1: JSON has no comments"},
        {"\xef\xbb\xbf{'connections':{},\n}", "line 1, column 18: JSON allows no trailing comma"},
        {"{'connections':{}} {}", "line 1, column 20: more text follows"},
        {"{'connections':{}\n'log':{}}", "line 2, column 1: this is not valid JSON"},
        {"{'connections':{", "line 1, column 17: the file ends before"},
        {"{'connections\n:{}}", "line 1, column 2: this string has no closing quote"},
        {"{connections:{}}", "line 1, column 2: this is not JSON: keys and text need double quotes"},
        {"{“connections”:{}}", "line 1, column 2: this character is not JSON"},
        {"{'a':'caf\xe9'}", "line 1, column 10: this is not UTF-8"},
        {"{'a':'x\\u0000y'}", "line 1, column 8: a string must not hold \\u0000"},
        {"{'a':'x\\uZZZZy'}", "line 1, column 8: JSON has no such escape"},
        {"{'a':'C:\\data'}", "line 1, column 9: JSON has no such escape"},
        {"{'a':'C:\\école'}", "line 1, column 9: JSON has no such escape"},
        {"{'a':'\t'}", "line 1, column 7: a tab or control character"},
        {"{'a':007}", "line 1, column 6: this is not a JSON number"},
        {"{'a':1.}", "line 1, column 6: this is not a JSON number"},
        {"{'a':5s}", "line 1, column 6: this is not a JSON number"},
        {"[]", "must hold a JSON object"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void keys_must_be_known_and_written_once(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {"{}", "connections: is required"},
        {TOP("'connections':{}"), "connections: duplicate key"},
        {TOP("'lisetn':''"), "lisetn: unknown key; did you mean \"listen\"?"},
        {TOP("'log':{'verbose':true}"), "log.verbose: unknown key; the keys here are calls"},
        {TOP("'a\\nb':1"), "a...: unknown key"},
        {CONNECTION("'timeout':1"), "connections.a.timeout: unknown key; did you mean \"timeoutMs\"?"},
        {CONNECTION("'PAUSE_ON':[]"), "connections.a.PAUSE_ON: unknown key; did you mean \"pauseOn\"?"},
        {CONNECTION("'retries':2"), "connections.a.retries: unknown key; did you mean \"retry\"?"},
        {CONNECTION("'headers':{'X-A':'1','x-a':'2'}"), "connections.a.headers.x-a: duplicate key"},
        {FUNCTION("'method':'PUT','path':'/','body':[{'k':1,'k':2}]"),
         "functions.f.body[0].k: duplicate key"},
        {"{'connections':{'_a':{" API "}}}", "connections._a: a name must be"},
        {"{'connections':{'':{" API "}}}", "connections.\"\": a name must be"},
        {"{'connections':{'a':'https://api.test'}}", "connections.a: must be an object"},
        {CONNECTION("'environment':'defualt'"),
         "connections.a.environment: must be a name under \"environments\"; did you mean \"default\"?"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void a_wrong_value_is_told_what_is_allowed(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {CONNECTION("'retry':{'times':11}"),
         "connections.a.retry.times: must be a whole number from 0 to 10"},
        {CONNECTION("'retry':{'times':1.5}"), "connections.a.retry.times: must be a whole number"},
        {CONNECTION("'retry':{'times':'3'}"), "connections.a.retry.times: takes no quotes, and must be"},
        {CONNECTION("'retry':{'maxMs':30001}"),
         "connections.a.retry.maxMs: must be a whole number from 1 to 30000"},
        {CONNECTION("'timeoutMs':1e999"), "connections.a.timeoutMs: must be a whole number from 1 to 600000"},
        {CONNECTION("'retry':{'status':[409,401]}"),
         "connections.a.retry.status[1]: 400, 401, 404 and 422 cannot"},
        {CONNECTION("'retry':{'never':['dns_fail']}"),
         "connections.a.retry.never[0]: is not a fault code; did you"},
        {CONNECTION("'expect':[]"), "connections.a.expect: must be a list of one or more statuses"},
        {CONNECTION("'expect':['6xx']"), "connections.a.expect[0]: must be a status"},
        {CONNECTION("'http':2"), "connections.a.http: needs quotes, and must be \"auto\", \"1.1\" or \"2\""},
        {CONNECTION("'circuit':true"), "connections.a.circuit: must be an object, or false"},
        {CONNECTION("'headers':{'content-length':'1'}"),
         "connections.a.headers.content-length: cannot be set"},
        {CONNECTION("'headers':{'Postern-Id':'1'}"), "connections.a.headers.Postern-Id: cannot be set"},
        {CONNECTION("'headers':{'A':'1\\r\\nB: 2'}"), "connections.a.headers.A: must be one line"},
        {CONNECTION("'idempotencyHeader':'Host'"), "connections.a.idempotencyHeader: cannot be set"},
        {CONNECTION("'proxy':'https://proxy.test'"), "connections.a.proxy: must be http://HOST:PORT"},
        {CONNECTION("'tls':{'serverName':'a.test:443'}"),
         "connections.a.tls.serverName: must be a host name"},
        {BASE_URL("api.test"), "connections.a.baseUrl: must be a URL that starts with"},
        {BASE_URL("https://api.test?k=1"), "connections.a.baseUrl: must have no query"},
        {BASE_URL("https://me:pw@api.test"),
         "connections.a.baseUrl: is not a usable URL: it must not hold a user"},
        {BASE_URL("https://api.test/a b"), "connections.a.baseUrl: is not a usable URL: it holds a space"},
        {BASE_URL("https://a%01b.test"), "connections.a.baseUrl: is not a usable URL: "},
        {BASE_URL("https://a%7fb.test"), "connections.a.baseUrl: is not a usable URL: "},
        {TOP("'store':'mysql://db.test'"), "store: must be a folder's path, or a postgresql:// URL"},
        {TOP("'listen':':7070'"), "listen: must be HOST:PORT"},
        {TOP("'listen':'::1:7070'"), "listen: must be HOST:PORT"},
        {TOP("'listen':['localhost:65536']"), "listen[0]: the port must be from 0 to 65535"},
        {FUNCTION("'method':'get','path':'/'"), "functions.f.method: must be a method in upper case"},
        {PATH("a"), "functions.f.path: must start with /"},
        {PATH("/a?b=1"), "functions.f.path: must not hold ? or #"},
        {PATH("/a/%2e%2e/b"), "functions.f.path: must not have a .. segment"},
        {PATH("/{a/b}"), "functions.f.path: each parameter must be a name in braces"},
        {PATH("/{}"), "functions.f.path: each parameter must be a name in braces"},
        {PAGINATE("'type':'link','items':'data'"), "functions.f.paginate.items: must be a JSON Pointer"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void what_is_referred_to_must_be_there_and_fit(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {TOP("'clientToken':{'env':'NOPE'}"), "clientToken: the environment variable NOPE is not set"},
        {TOP("'clientToken':{'env':'EMPTY'}"), "clientToken: the environment variable EMPTY is empty"},
        {TOP("'clientToken':{'file':'nope'}"), "clientToken: the file etc/nope is missing"},
        {TOP("'clientToken':{'file':'blank'}"), "clientToken: the file etc/blank is empty"},
        {TOP("'clientToken':{'file':'two-lines'}"), "clientToken: must be one line"},
        {TOP("'clientToken':{'env':'TOKEN','file':'token'}"), "clientToken: must be a string, {\"env\""},
        {TOP("'clientToken':'t '"), "clientToken: must not start or end with a space"},
        {TOP("'clientToken':''"), "clientToken: must be a line of text"},
        {CONNECTION("'tls':{'ca':'bad.pem'}"), "connections.a.tls.ca: it is bad"},
        {CONNECTION("'tls':{'cert':'ca.pem','key':'bad.pem'}"), "connections.a.tls.key: it is bad"},
        {CONNECTION("'tls':{'ca':{'env':'TOKEN'}}"),
         "connections.a.tls.ca: the file that this names is missing"},
        {CONNECTION("'sign':{'secret':'bad'}"), "connections.a.sign.secret: it is bad"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void settings_must_agree_with_each_other(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {TOP("'listen':'0.0.0.0:1'"), "listen: is neither loopback nor a Unix socket"},
        {CONNECTION("'listen':'[::]:1'"), "connections.a.listen: is neither loopback nor a Unix socket"},
        {CONNECTION("'listen':'localhost:7070'"), "connections.a.listen: this address is taken by listen"},
        {TOP("'admin':'0.0.0.0:7070'"), "listen: this address is taken by admin"},
        {TOP("'listen':['unix:s','unix:s']"), "listen[1]: this address is taken by listen[0]"},
        {TOP("'runs':{}"), "runs: needs a store"},
        {TOP("'defaults':{'async':true}"), "defaults.async: needs a store"},
        {CONNECTION("'redeliverMs':[1]"), "connections.a.redeliverMs: needs a store"},
        {"{'connections':{'a':{'baseUrl':'http://api.test'," BEARER "}}}",
         "connections.a.baseUrl: would carry"},
        {"{'connections':{'a':{'baseUrl':'http://localhost','proxy':'http://proxy.test'," BEARER "}}}",
         "connections.a.baseUrl: would carry"},
        {CONNECTION("'auth':{'type':'oauth2','tokenUrl':'http://id.test','clientId':'i','clientSecret':'s'}"),
         "connections.a.auth.tokenUrl: would carry credentials unencrypted"},
        {CONNECTION(BEARER ",'headers':{'authorization':'x'}"),
         "connections.a.headers.authorization: cannot be"},
        {CONNECTION("'headers':{'Idempotency-Key':'x'}"),
         "connections.a.headers.Idempotency-Key: cannot be set"},
        {CONNECTION("'sign':{'secret':'s'},'idempotencyHeader':null"),
         "connections.a.sign: needs an \"idempotency"},
        {"{'connections':{'a':{" API ",'sign':{'secret':'s'}}},"
         "'functions':{'f':{'connection':'a','method':'GET','path':'/','idempotencyHeader':null}}}",
         "functions.f.idempotencyHeader: cannot be null"},
        {CONNECTION("'tls':{'cert':'ca.pem'}"), "connections.a.tls.key: is required when \"cert\" is set"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void a_type_takes_its_own_keys_and_no_others(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {CONNECTION("'auth':{'type':'Bearer','token':'t'}"),
         "connections.a.auth.type: must be \"bearer\", \"basic\", \"oauth2\""},
        {CONNECTION("'auth':{'token':'t'}"), "connections.a.auth.type: is required"},
        {CONNECTION("'auth':{'type':'bearer'}"), "connections.a.auth.token: is required"},
        {CONNECTION("'auth':{'type':'bearer','token':'t','scope':'s'}"),
         "connections.a.auth.scope: applies only when \"type\" is \"oauth2\""},
        {CONNECTION("'auth':{'type':'basic','username':'a:b','password':''}"),
         "connections.a.auth.username: must be"},
        {OAUTH2("'clientId':'i'"), "connections.a.auth.clientSecret: is required"},
        {OAUTH2("'clientSecret':'s'"), "connections.a.auth.clientId: is required"},
        {OAUTH2("'clientId':'i','clientAuth':'jwt'"), "connections.a.auth.clientAuth: must be"},
        {OAUTH2("'clientId':'i','clientAuth':'none','clientSecret':'s'"),
         "connections.a.auth.clientSecret: applies"},
        {OAUTH2("'clientId':'i','clientAuth':'private_key_jwt'"),
         "connections.a.auth.privateKey: is required"},
        {OAUTH2("'clientId':'i','clientAuth':'private_key_jwt','privateKey':'key.pem'"),
         "connections.a.auth.privateKey: must be a private key in PEM or a Google service account's key "
         "file, usually as {\"file\""},
        {OAUTH2("'clientId':'i','clientSecret':'s','keyId':'k'"), "connections.a.auth.keyId: applies only"},
        {OAUTH2("'clientId':'i','clientSecret':'s','grant':'refresh_token'"),
         "connections.a.auth.refreshToken: is req"},
        {OAUTH2("'clientId':'i','clientSecret':'s','grant':'refresh_token','refreshToken':'r'"),
         "connections.a.auth.refreshToken: needs a store"},
        {PAGINATE("'type':'url'"), "functions.f.paginate.next: is required"},
        {PAGINATE("'type':'link','param':'p'"),
         "functions.f.paginate.param: applies only when \"type\" is \"cursor\""},
        {PAGINATE("'type':'cursor','param':'p','next':'/n','header':'N'"),
         "functions.f.paginate: must say where"},
        {PAGINATE("'type':'page'"), "functions.f.paginate: must say how"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static const char whole[] =
    "{'listen':['127.0.0.1:1','unix:MARKER'],'clientToken':'MARKER','store':'postgresql://u:MARKER@db.test',"
    "'environments':{'e':{'window':{'limit':1}}},'defaults':{'retry':{'never':[500,'tls_failed']}},'"
    "connections':{"
    "'a':{'baseUrl':'https://api.test/MARKER','proxy':'http://u:MARKER@proxy.test','headers':{'K':'MARKER'},"
    "'query':{'k':'MARKER'},'sign':{'secret':'MARKER'},'environment':'e','tls':{'cert':'ca.pem',"
    "'key':'-----BEGIN MARKER'},'auth':{'type':'oauth2','tokenUrl':'https://id.test?MARKER','clientId':'i',"
    "'clientSecret':'MARKER','grant':'refresh_token','refreshToken':'MARKER'}}},'functions':{'f':{'"
    "connection':'a',"
    "'method':'PUT','path':'/{id}','body':{'n':[1.5,null]},'expect':['2xx'],'redeliverMs':[1],"
    "'paginate':{'type':'cursor','next':'/n','param':'p'}}}}";

/* A PEM key without its first line is taken for a path, which errors do show; so that line is spared. */
static void damage(struct buffer *text, struct dice *dice)
{
    static const char *const pieces[] = {"",     "'",     ",",  ":",  "{",  "}",    "[", "]",      "\\",
                                         "\\n",  " ",     "\n", "/",  "?",  "#",    "@", "0",      "-1",
                                         "null", "false", "{}", "[]", "''", "\xff", "é", "\\ud800"};
    size_t spared = (size_t)(strstr(whole, "-----BEGIN") - whole);
    size_t at = (size_t)roll(dice, sizeof whole - 1);
    size_t end = at + (size_t)roll(dice, 2);
    if (whole[at] == ':' && strchr("'[", whole[at + 1]) && one_in(dice, 2)) { /* a whole value */
        at++;
        end = at + strcspn(whole + at, ",}");
    }
    if (end > spared && at < spared + strlen("-----BEGIN"))
        at = end = 0;
    buffer_format(text, "%.*s%s%s", (int)at, whole, pieces[roll(dice, COUNT_OF(pieces))],
                  whole + LESSER(end, sizeof whole - 1));
}

static void no_damage_makes_an_error_repeat_a_secret(void **state)
{
    (void)state;
    settings_free(load(whole));
    struct dice dice = {2};
    int refused = 0;
    for (int round = 0; round < 5000; round++) {
        SCOPED(buffer_release) struct buffer text = {0};
        SCOPED(buffer_release) struct buffer errors = {0};
        damage(&text, &dice);
        LOADED *settings = load_with((struct settings_input){0}, text.data, &errors);
        refused += !settings;
        if (!settings && strstr(errors.data, "MARKER"))
            fail_msg("%s\n%s", text.data, errors.data);
    }
    assert_in_range(refused, 2500, 4990);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_that_is_not_json_is_refused_by_cause_and_place),
        cmocka_unit_test(keys_must_be_known_and_written_once),
        cmocka_unit_test(a_wrong_value_is_told_what_is_allowed),
        cmocka_unit_test(what_is_referred_to_must_be_there_and_fit),
        cmocka_unit_test(settings_must_agree_with_each_other),
        cmocka_unit_test(a_type_takes_its_own_keys_and_no_others),
        cmocka_unit_test(no_damage_makes_an_error_repeat_a_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
