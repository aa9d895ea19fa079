/* InitProducerId. Without a transactional id each request gets a new producer id, as in Kafka.
 * Version 6 is for two-phase commit, and Kafka does not serve it by default either. */
#include "protocol/kafka/api_init_producer_id.h"

#include "base/logging.h"
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/transaction_request.h"

static const struct kafka_field init_producer_id_request[] = {
    FIELD(init_producer_id_request, transactional_id, NULLABLE(0)),
    FIELD(init_producer_id_request, transaction_timeout_ms),
    FIELD(init_producer_id_request, producer_id, .since = 3, .preset = -1),
    FIELD(init_producer_id_request, producer_epoch, .since = 3, .preset = -1),
    {0},
};

static const struct kafka_field init_producer_id_response[] = {
    FIELD(init_producer_id_response, throttle_time_ms),
    FIELD(init_producer_id_response, error_code),
    FIELD(init_producer_id_response, producer_id, .preset = -1),
    FIELD(init_producer_id_response, producer_epoch),
    {0},
};

static void refuse(struct request *request, int16_t code)
{
    struct init_producer_id_response *answer = request->answer;
    answer->error_code = code;
    answer->producer_id = -1;
    answer->producer_epoch = -1;
}

static void give_id(struct request *request)
{
    struct init_producer_id_response *answer = request->answer;
    struct error err;
    if (!topics_new_producer_id(request->services->topics, &answer->producer_id, &err)) {
        logging_error(&err, "giving a Kafka producer its id");
        refuse(request, KAFKA_COORDINATOR_LOAD_IN_PROGRESS); /* which clients retry */
    }
}

static void finish(struct request *request)
{
    const struct transaction_call *call = &request_coordination(request)->call;
    struct init_producer_id_response *answer = request->answer;
    answer->error_code = kafka_code_of_call(call->outcome, request->version >= 4);
    answer->producer_id = call->producer.id;
    answer->producer_epoch = call->producer.epoch;
    request_answer(request);
}

static void serve(struct request *request)
{
    const struct init_producer_id_request *question = request->question;
    if ((question->producer_id == -1) != (question->producer_epoch == -1)) {
        refuse(request, KAFKA_INVALID_REQUEST);
        request_answer(request);
    } else if (question->transactional_id.data == NULL) {
        request_offload(request, request->services->quick_pool, give_id, request_answer);
    } else {
        struct transaction_call call = {
            .verb = TRANSACTION_INIT,
            .id = question->transactional_id,
            .producer = {question->producer_id, question->producer_epoch},
            .timeout_ms = question->transaction_timeout_ms,
        };
        request_coordinate(request, call, finish);
    }
}

const struct kafka_api API_INIT_PRODUCER_ID = {
    .name = "InitProducerId",
    .key = 22,
    .version_min = 0,
    .version_max = 5,
    .flexible_since = 2,
    .request = MESSAGE(init_producer_id_request),
    .response = MESSAGE(init_producer_id_response),
    .serve = serve,
};
