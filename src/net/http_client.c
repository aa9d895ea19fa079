#include "net/http_client.h"

#include <curl/curl.h>

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct buf *body = context;
    if (size * count > HTTP_CLIENT_REPLY_BYTES_MAX - body->size)
        return 0;
    buf_put(body, bytes, size * count);
    return size * count;
}

static bool parse_url(CURLU *url, const char *text, bool *loopback, struct error *err)
{
    char *host = NULL;
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, CURLU_PATH_AS_IS);
    if (code == CURLUE_OK)
        code = curl_url_get(url, CURLUPART_HOST, &host, 0);
    if (code != CURLUE_OK) {
        error_set(err, ERROR_INVALID, "\"%s\" is not a URL: %s", text, curl_url_strerror(code));
        error_hint(err, "write it as http://HOST:PORT");
        return false;
    }
    struct slice bare;
    *loopback = http_parse_authority(slice_of_text(host), &bare) && http_host_is_loopback(bare);
    curl_free(host);
    return true;
}

static struct curl_slist *set_body(CURL *curl, struct slice json)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Accept: application/json");
    if (json.data) {
        headers = curl_slist_append(headers, "Content-Type: application/json");
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)json.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json.data);
    }
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    return headers;
}

static void set_options(CURL *curl, const struct http_call *call, struct buf *body)
{
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(strcmp(call->method, "HEAD") == 0));
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tarn/" TARN_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)HTTP_CLIENT_CONNECT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)call->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
}

static bool perform(CURL *curl, const char *url, int *status, struct error *err)
{
    char cause[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    if (code == CURLE_UNSUPPORTED_PROTOCOL)
        return FAIL(err, ERROR_INVALID, "\"%s\" is not an HTTP server: %s", url, cause);
    if (code == CURLE_WRITE_ERROR)
        return FAIL(err, ERROR_TOO_LARGE, "the reply from %s is larger than %zu MiB", url,
                    HTTP_CLIENT_REPLY_BYTES_MAX / MIB);
    if (code != CURLE_OK)
        return FAIL(err, ERROR_UNAVAILABLE, "no answer from %s: %s", url,
                    cause[0] ? cause : curl_easy_strerror(code));
    long number = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &number);
    *status = (int)number;
    return true;
}

bool http_client_call(const struct http_call *call, struct http_reply *out, struct error *err)
{
    *out = (struct http_reply){0};
    CURL *curl = curl_easy_init();
    CURLU *url = curl_url();
    ASSERT(curl && url);
    set_options(curl, call, &out->body);
    struct curl_slist *headers = set_body(curl, call->json);
    bool loopback;
    bool ok = parse_url(url, call->url, &loopback, err);
    if (ok) {
        curl_easy_setopt(curl, CURLOPT_CURLU, url);
        if (loopback)
            curl_easy_setopt(curl, CURLOPT_PROXY, "");
        ok = perform(curl, call->url, &out->status, err);
    }
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    curl_url_cleanup(url);
    return ok;
}
