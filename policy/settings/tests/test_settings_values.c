#include "policy/settings/started.h"
#include "policy/settings/tests/loading.h"

#define API "'baseUrl':'https://api.test/v2'"

static void what_is_left_out_has_its_default(void **state)
{
    (void)state;
    LOADED *settings = load("{'connections':{'a':{" API "}}}");
    assert_slice_equal(settings->listen.items[0].host, "127.0.0.1");
    assert_int_equal(settings->listen.items[0].port, 7070);
    assert_int_equal(settings->admin.items[0].port, 7071);
    assert_memory_equal(&settings->limits,
                        &((struct limits){64 * KIB, 1024 * MIB, 64 * MIB, 4096 * MIB, 0, 10000}),
                        sizeof(struct limits));
    assert_memory_equal(&settings->runs,
                        &((struct runs_settings){256, 48, 7 * DAY_MS, 7 * DAY_MS, 10240 * MIB, 20000}),
                        sizeof(struct runs_settings));
    assert_int_equal(settings->shutdown.quiet_ms, 1000);
    assert_int_equal(settings->shutdown.grace_ms, 25000);

    const struct connection_settings *connection = settings_connection(settings, SLICE("a"));
    assert_slice_equal(connection->environment->name, "default");
    assert_int_equal(connection->environment->window.limit, 3000);
    assert_int_equal(connection->environment->window.ms, 60000);
    assert_int_equal(connection->circuit.failures, 5);
    assert_int_equal(connection->circuit.open_ms, 30000);
    assert_int_equal(connection->pace.limit, 0);
    assert_int_equal(connection->max_connections, 256);
    assert_int_equal(connection->auth.type, AUTH_NONE);
}

static void the_profiles_are_as_documented(void **state)
{
    (void)state;
    LOADED *settings = load("{'connections':{'call':{" API "},'event':{" API ",'profile':'event'}}}");
    for (size_t event = 0; event < 2; event++) {
        const struct policy *policy = settings->connections[event]->policy;
        assert_int_equal(policy->profile, event ? PROFILE_EVENT : PROFILE_CALL);
        assert_int_equal(policy->retry.times, event ? 2 : 3);
        assert_int_equal(policy->retry.base_ms, 250);
        assert_int_equal(policy->retry.max_ms, 30000);
        assert_int_equal(policy->retry.deadline_ms, HOUR_MS);
        assert_int_equal(policy->idempotent, event);
        assert_slice_equal(policy->idempotency_header, "Idempotency-Key");
        assert_int_equal(policy->connect_timeout_ms, 5000);
        assert_int_equal(policy->timeout_ms, event ? 10000 : 300000);
        assert_false(policy->expect.given || policy->async);
        assert_int_equal(policy->redeliver_ms.count, event ? 7 : 4);
    }
    const span_ms waits[] = {5000,        5 * MINUTE_MS, 30 * MINUTE_MS, 2 * HOUR_MS,
                             5 * HOUR_MS, 10 * HOUR_MS,  10 * HOUR_MS};
    assert_memory_equal(settings->connections[1]->policy->redeliver_ms.items, waits, sizeof waits);
}

/* -1 is not written. */
struct written {
    int64_t event, times, base_ms, timeout_ms, status;
};

static int64_t maybe(struct dice *dice, int64_t least, int64_t sides)
{
    return one_in(dice, 2) ? -1 : least + roll(dice, sides);
}

static void write_number(struct buffer *text, const char *before, int64_t number, const char *after)
{
    if (number >= 0)
        buffer_format(text, "%s%d%s,", before, (int)number, after);
}

static void write_layer(struct buffer *text, struct dice *dice, struct written *strongest)
{
    struct written layer = {maybe(dice, 0, 2), maybe(dice, 0, 11), maybe(dice, 1, 99), maybe(dice, 1, 99),
                            maybe(dice, 500, 3)};
    if (layer.event >= 0)
        buffer_format(text, "'profile':'%s',", layer.event ? "event" : "call");
    write_number(text, "'timeoutMs':", layer.timeout_ms, "");
    buffer_format(text, "'retry':{");
    write_number(text, "'times':", layer.times, "");
    write_number(text, "'baseMs':", layer.base_ms, "");
    write_number(text, "'status':[", layer.status, "]");
    buffer_format(text, "'never':[]}");
#define TAKE(field) (strongest->field = layer.field >= 0 ? layer.field : strongest->field)
    TAKE(event), TAKE(times), TAKE(base_ms), TAKE(timeout_ms), TAKE(status);
}

static void assert_policy(const struct policy *policy, struct written written)
{
    bool event = written.event == 1;
    assert_int_equal(policy->idempotent, event);
    assert_int_equal(policy->retry.times, written.times >= 0 ? written.times : 3 - event);
    assert_int_equal(policy->retry.base_ms, written.base_ms >= 0 ? written.base_ms : 250);
    assert_int_equal(policy->timeout_ms, written.timeout_ms >= 0 ? written.timeout_ms
                                         : event                 ? 10000
                                                                 : 300000);
    for (int status = 500; status < 503; status++)
        assert_int_equal(statuses_has(&policy->retry.status, status), status == written.status);
}

static void each_policy_setting_comes_from_the_nearest_layer_that_writes_it(void **state)
{
    (void)state;
    struct dice dice = {1};
    for (int round = 0; round < 500; round++) {
        SCOPED(buffer_release) struct buffer text = {0};
        struct written strongest = {-1, -1, -1, -1, -1};
        buffer_format(&text, "{'defaults':{");
        write_layer(&text, &dice, &strongest);
        buffer_format(&text, "},'connections':{'a':{" API ",");
        write_layer(&text, &dice, &strongest);
        struct written for_connection = strongest;
        buffer_format(&text, "}},'functions':{'f':{'connection':'a','method':'GET','path':'/',");
        write_layer(&text, &dice, &strongest);
        buffer_format(&text, "}}}");
        LOADED *settings = load(text.data);
        assert_policy(settings->connections[0]->policy, for_connection);
        assert_policy(&settings->functions[0]->policy, strongest);
    }
}

static void false_and_null_turn_things_off(void **state)
{
    (void)state;
    LOADED *settings = load("{'admin':null,'environments':{'open':{'window':false}},'connections':{'a':{" API
                            ",'environment':'open','circuit':false,'idempotencyHeader':null}}}");
    assert_int_equal(settings->admin.count, 0);
    assert_int_equal(settings->environment_count, 2);
    assert_ptr_equal(settings->connections[0]->environment, settings->environments[1]);
    assert_int_equal(settings->connections[0]->environment->window.limit, 0);
    assert_int_equal(settings->connections[0]->circuit.failures, 0);
    assert_int_equal(settings->connections[0]->policy->idempotency_header.length, 0);
}

static void lists_hold_statuses_classes_and_faults(void **state)
{
    (void)state;
    LOADED *settings =
        load("{'connections':{'a':{" API ",'expect':['2xx',404],'retry':{'never':[503,'dns_failed']}}}}");
    const struct policy *policy = settings->connections[0]->policy;
    for (int status = STATUS_LEAST; status <= STATUS_GREATEST; status++) {
        assert_int_equal(statuses_has(&policy->expect.statuses, status), status / 100 == 2 || status == 404);
        assert_int_equal(statuses_has(&policy->retry.never.statuses, status), status == 503);
    }
    assert_int_equal(policy->retry.never.faults, 1U << FAULT_DNS_FAILED);
}

static void a_body_keeps_its_numbers_as_written(void **state)
{
    (void)state;
    LOADED *settings =
        load("{'defaults':{'timeoutMs':1e3},'connections':{'a':{" API "}},'functions':{'f':{"
             "'connection':'a','method':'POST','path':'/{id}.json','query':{'n':1.50,'all':true},"
             "'body':{'7': 9007199254740993, 'b':[-0, 1.10, 1E+400, '3 \\u00e9'], 'env':'TOKEN'}}}}");
    const struct function_settings *function = settings_function(settings, SLICE("f"));
    assert_slice_equal(function->body,
                       "{\"7\":9007199254740993,\"b\":[-0,1.10,1E+400,\"3 é\"],\"env\":\"TOKEN\"}");
    assert_slice_equal(function->query.items[0].value, "1.50");
    assert_slice_equal(function->query.items[1].value, "true");
    assert_int_equal(function->policy.timeout_ms, 1000);
}

static void paging_starts_where_its_type_does(void **state)
{
    (void)state;
#define PAGED "'connection':'a','method':'GET','path':'/','paginate':"
    LOADED *settings =
        load("{'connections':{'a':{" API "}},'functions':{'o':{" PAGED "{'type':'offset','param':'o'}},"
             "'p':{" PAGED "{'type':'page','param':'p','more':''}}}}");
    assert_int_equal(settings->functions[0]->paginate.start, 0);
    assert_int_equal(settings->functions[1]->paginate.start, 1);
    assert_int_equal(settings->functions[1]->paginate.max_pages, 100000);
    assert_null(settings->functions[0]->paginate.more.data);
    assert_non_null(settings->functions[1]->paginate.more.data);
}

static void strings_come_from_variables_and_files_beside_the_configuration(void **state)
{
    (void)state;
    LOADED *settings =
        load("{'store':'data','listen':['unix:p.sock','[::1]:0'],'connections':{'a':{" API
             ",'http':{'file':'/run/version'},'proxy':'http://me:p%40@proxy.test:3128',"
             "'auth':{'type':'basic','username':{'env':'TOKEN'},'password':{'file':'token'}}}}}");
    const struct connection_settings *connection = settings->connections[0];
    assert_slice_equal(settings->store.revealed, "etc/data");
    assert_slice_equal(settings->listen.items[0].unix_path, "etc/p.sock");
    assert_slice_equal(settings->listen.items[1].host, "[::1]");
    assert_int_equal(connection->http, HTTP_1_1);
    assert_slice_equal(connection->auth.username.value.revealed, "from-environment");
    assert_slice_equal(connection->auth.username.file, "");
    assert_slice_equal(connection->auth.password.value.revealed, "from-file");
    assert_slice_equal(connection->auth.password.file, "etc/token");
    assert_slice_equal(connection->proxy.url.authority, "proxy.test:3128");
    assert_slice_equal(connection->proxy.user_info.revealed, "me:p%40");
}

static void a_file_is_read_and_judged_once_however_often_it_is_named(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer text = {0};
    buffer_format(&text, "{'connections':{'z':{" API ",'tls':{'ca':{'file':'ca.pem'}}}");
    for (int i = 0; i < 300; i++)
        buffer_format(&text, ",'c%d':{" API ",'tls':{'ca':'ca.pem'}}", i);
    buffer_format(&text, "}}");
    LOADED *settings = load(text.data);
    assert_int_equal(pretend.reads, 1);
    assert_int_equal(pretend.checks, 1);
    for (size_t i = 0; i < settings->connection_count; i++) {
        const struct connection_settings *connection = settings->connections[i];
        assert_ptr_equal(settings_connection(settings, connection->name), connection);
        assert_slice_equal(connection->tls.ca, "-----BEGIN good");
    }
    assert_null(settings_connection(settings, SLICE("c")));
}

static void flags_win_over_the_file_and_their_paths_are_left_alone(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer errors = {0};
    struct overrides overrides = {(const char *[]){"b=http://b.test/x=y"}, 1, "unix:p.sock", "none", "data"};
    LOADED *settings =
        load_with((struct settings_input){.overrides = overrides},
                  "{'listen':'0.0.0.0:1','connections':{'a':{" API ",'async':true}}}", &errors);
    assert_slice_equal(buffer_slice(&errors), "");
    assert_slice_equal(settings->listen.items[0].unix_path, "p.sock");
    assert_int_equal(settings->admin.count, 0);
    assert_slice_equal(settings->store.revealed, "data");
    assert_slice_equal(settings->connections[1]->base_url.path, "/x=y");
}

static void a_reload_keeps_what_only_a_restart_changes(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer keys = {0};
    struct settings *first = load("{'store':'one','connections':{'a':{" API ",'listen':'localhost:1'},"
                                  "'gone':{" API ",'listen':'localhost:2'}}}");
    struct started *started = started_new(first);
    started_impose(started, first, &keys);
    assert_int_equal(keys.length, 0);
    settings_free(first);

    LOADED *second =
        load("{'listen':'localhost:3','admin':null,'store':'two','limits':{'headBytes':2048,'calls':7},"
             "'connections':{'a':{" API "},'new':{" API ",'listen':'localhost:4'}}}");
    started_impose(started, second, &keys);
    started_free(started);
    assert_string_equal(keys.data, "listen, admin, connections.a.listen, connections.new.listen, "
                                   "connections.gone.listen, store");
    assert_int_equal(second->listen.items[0].port, 7070);
    assert_int_equal(second->admin.count, 1);
    assert_slice_equal(second->store.revealed, "etc/one");
    assert_int_equal(second->limits.head_bytes, 2048);
    assert_int_equal(second->limits.calls, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_left_out_has_its_default),
        cmocka_unit_test(the_profiles_are_as_documented),
        cmocka_unit_test(each_policy_setting_comes_from_the_nearest_layer_that_writes_it),
        cmocka_unit_test(false_and_null_turn_things_off),
        cmocka_unit_test(lists_hold_statuses_classes_and_faults),
        cmocka_unit_test(a_body_keeps_its_numbers_as_written),
        cmocka_unit_test(paging_starts_where_its_type_does),
        cmocka_unit_test(strings_come_from_variables_and_files_beside_the_configuration),
        cmocka_unit_test(a_file_is_read_and_judged_once_however_often_it_is_named),
        cmocka_unit_test(flags_win_over_the_file_and_their_paths_are_left_alone),
        cmocka_unit_test(a_reload_keeps_what_only_a_restart_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
