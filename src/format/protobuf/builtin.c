#include "format/protobuf/builtin.h"

struct builtin {
    const char *path; /* whose folder is the package */
    const char *text;
    bool fixed; /* its messages have a meaning to us, so no reference replaces it */
};

#define IMPORT(name) "import 'google/protobuf/" name ".proto';"
#define WRAPPER(name, type) "message " name "Value { " type " value; }"
#define EXTEND(kind, name) "extend google.protobuf." kind "Options { Meta " name "_meta = 1088; }"
#define OPTIONS_END \
    "repeated UninterpretedOption uninterpreted_option = 999; extensions 1000 to max; }"

static const char DESCRIPTOR_DECLARATIONS[] =
    "message FileDescriptorSet { repeated FileDescriptorProto file; extensions 536000000; }"
    "enum Edition { EDITION_UNKNOWN; EDITION_1_TEST_ONLY; EDITION_2_TEST_ONLY;"
    " EDITION_LEGACY = 900; EDITION_PROTO2 = 998; EDITION_PROTO3; EDITION_2023; EDITION_2024;"
    " EDITION_2026; EDITION_UNSTABLE = 9999; EDITION_99997_TEST_ONLY = 99997;"
    " EDITION_99998_TEST_ONLY; EDITION_99999_TEST_ONLY; EDITION_MAX = 0x7fffffff; }"
    "enum SymbolVisibility { VISIBILITY_UNSET; VISIBILITY_LOCAL; VISIBILITY_EXPORT; }"
    "message FileDescriptorProto { string name; string package; repeated string dependency;"
    " repeated DescriptorProto message_type; repeated EnumDescriptorProto enum_type;"
    " repeated ServiceDescriptorProto service; repeated FieldDescriptorProto extension;"
    " FileOptions options; SourceCodeInfo source_code_info; repeated int32 public_dependency;"
    " repeated int32 weak_dependency; string syntax; Edition edition = 14;"
    " repeated string option_dependency; }"
    "message DescriptorProto { string name; repeated FieldDescriptorProto field;"
    " repeated DescriptorProto nested_type; repeated EnumDescriptorProto enum_type;"
    " repeated ExtensionRange extension_range; repeated FieldDescriptorProto extension;"
    " MessageOptions options; repeated OneofDescriptorProto oneof_decl;"
    " repeated ReservedRange reserved_range; repeated string reserved_name;"
    " SymbolVisibility visibility;"
    " message ExtensionRange { int32 start; int32 end; ExtensionRangeOptions options; }"
    " message ReservedRange { int32 start; int32 end; } }"
    "message FieldDescriptorProto { string name; string extendee; int32 number; Label label;"
    " Type type; string type_name; string default_value; FieldOptions options; int32 oneof_index;"
    " string json_name; bool proto3_optional = 17;"
    " enum Label { LABEL_OPTIONAL = 1; LABEL_REQUIRED; LABEL_REPEATED; }"
    " enum Type { TYPE_DOUBLE = 1; TYPE_FLOAT; TYPE_INT64; TYPE_UINT64; TYPE_INT32; TYPE_FIXED64;"
    " TYPE_FIXED32; TYPE_BOOL; TYPE_STRING; TYPE_GROUP; TYPE_MESSAGE; TYPE_BYTES; TYPE_UINT32;"
    " TYPE_ENUM; TYPE_SFIXED32; TYPE_SFIXED64; TYPE_SINT32; TYPE_SINT64; } }"
    "message OneofDescriptorProto { string name; OneofOptions options; }"
    "message EnumDescriptorProto { string name; repeated EnumValueDescriptorProto value;"
    " EnumOptions options; repeated EnumReservedRange reserved_range;"
    " repeated string reserved_name; SymbolVisibility visibility;"
    " message EnumReservedRange { int32 start; int32 end; } }"
    "message EnumValueDescriptorProto { string name; int32 number; EnumValueOptions options; }"
    "message ServiceDescriptorProto { string name; repeated MethodDescriptorProto method;"
    " ServiceOptions options; }"
    "message MethodDescriptorProto { string name; string input_type; string output_type;"
    " MethodOptions options; bool client_streaming; bool server_streaming; }"
    "message SourceCodeInfo { repeated Location location; extensions 536000000;"
    " message Location { repeated int32 path [packed = true]; repeated int32 span [packed = true];"
    " string leading_comments; string trailing_comments;"
    " repeated string leading_detached_comments = 6; } }"
    "message UninterpretedOption { repeated NamePart name = 2; string identifier_value;"
    " uint64 positive_int_value; int64 negative_int_value; double double_value;"
    " bytes string_value; string aggregate_value;"
    " message NamePart { required string name_part; required bool is_extension; } }"
    "message FeatureSet { FieldPresence field_presence; EnumType enum_type;"
    " RepeatedFieldEncoding repeated_field_encoding; Utf8Validation utf8_validation;"
    " MessageEncoding message_encoding; JsonFormat json_format; extensions 1000 to 10000;"
    " enum FieldPresence { FIELD_PRESENCE_UNKNOWN; EXPLICIT; IMPLICIT; LEGACY_REQUIRED; }"
    " enum EnumType { ENUM_TYPE_UNKNOWN; OPEN; CLOSED; }"
    " enum RepeatedFieldEncoding { REPEATED_FIELD_ENCODING_UNKNOWN; PACKED; EXPANDED; }"
    " enum Utf8Validation { UTF8_VALIDATION_UNKNOWN; VERIFY = 2; NONE; }"
    " enum MessageEncoding { MESSAGE_ENCODING_UNKNOWN; LENGTH_PREFIXED; DELIMITED; }"
    " enum JsonFormat { JSON_FORMAT_UNKNOWN; ALLOW; LEGACY_BEST_EFFORT; } }"

    "message FileOptions { string java_package; string java_outer_classname = 8;"
    " OptimizeMode optimize_for; bool java_multiple_files; string go_package;"
    " bool cc_generic_services = 16; bool java_generic_services; bool py_generic_services;"
    " bool java_generate_equals_and_hash = 20; bool deprecated = 23;"
    " bool java_string_check_utf8 = 27; bool cc_enable_arenas = 31; string objc_class_prefix = 36;"
    " string csharp_namespace; string swift_prefix = 39; string php_class_prefix;"
    " string php_namespace; bool php_generic_services; string php_metadata_namespace = 44;"
    " string ruby_package; FeatureSet features = 50;"
    " enum OptimizeMode { SPEED = 1; CODE_SIZE; LITE_RUNTIME; }" OPTIONS_END
    "message MessageOptions { bool message_set_wire_format; bool no_standard_descriptor_accessor;"
    " bool deprecated; bool map_entry = 7; bool deprecated_legacy_json_field_conflicts = 11;"
    " FeatureSet features;" OPTIONS_END
    "message FieldOptions { CType ctype; bool packed; bool deprecated; bool lazy = 5;"
    " JSType jstype; bool weak = 10; bool unverified_lazy = 15; bool debug_redact;"
    " OptionRetention retention; repeated OptionTargetType targets = 19;"
    " repeated EditionDefault edition_defaults; FeatureSet features;"
    " FeatureSupport feature_support;"
    " message EditionDefault { string value = 2; Edition edition; }"
    " message FeatureSupport { Edition edition_introduced; Edition edition_deprecated;"
    " string deprecation_warning; Edition edition_removed; string removal_error; }"
    " enum CType { STRING; CORD; STRING_PIECE; } enum JSType { JS_NORMAL; JS_STRING; JS_NUMBER; }"
    " enum OptionRetention { RETENTION_UNKNOWN; RETENTION_RUNTIME; RETENTION_SOURCE; }"
    " enum OptionTargetType { TARGET_TYPE_UNKNOWN; TARGET_TYPE_FILE; TARGET_TYPE_EXTENSION_RANGE;"
    " TARGET_TYPE_MESSAGE; TARGET_TYPE_FIELD; TARGET_TYPE_ONEOF; TARGET_TYPE_ENUM;"
    " TARGET_TYPE_ENUM_ENTRY; TARGET_TYPE_SERVICE; TARGET_TYPE_METHOD; }" OPTIONS_END
    "message OneofOptions { FeatureSet features;" OPTIONS_END
    "message EnumOptions { bool allow_alias = 2; bool deprecated;"
    " bool deprecated_legacy_json_field_conflicts = 6; FeatureSet features;" OPTIONS_END
    "message EnumValueOptions { bool deprecated; FeatureSet features; bool debug_redact;"
    " FieldOptions.FeatureSupport feature_support;" OPTIONS_END
    "message ServiceOptions { bool deprecated = 33; FeatureSet features;" OPTIONS_END
    "message MethodOptions { bool deprecated = 33; IdempotencyLevel idempotency_level;"
    " FeatureSet features;"
    " enum IdempotencyLevel { IDEMPOTENCY_UNKNOWN; NO_SIDE_EFFECTS; IDEMPOTENT; }" OPTIONS_END
    "message ExtensionRangeOptions { repeated Declaration declaration = 2;"
    " VerificationState verification; FeatureSet features = 50;"
    " message Declaration { int32 number; string full_name; string type; bool reserved = 5;"
    " bool repeated; } enum VerificationState { DECLARATION; UNVERIFIED; }" OPTIONS_END;

/* clang-format off */
static const struct builtin BUILTINS[] = {
    {PROTO_DESCRIPTOR_PATH, DESCRIPTOR_DECLARATIONS, false},
    {"google/protobuf/any.proto", "message Any { string type_url; bytes value; }", false},
    {"google/protobuf/duration.proto", "message Duration { int64 seconds; int32 nanos; }", true},
    {"google/protobuf/empty.proto", "message Empty {}", false},
    {"google/protobuf/field_mask.proto", "message FieldMask { repeated string paths; }", false},
    {"google/protobuf/source_context.proto", "message SourceContext { string file_name; }", false},
    {"google/protobuf/timestamp.proto", "message Timestamp { int64 seconds; int32 nanos; }", true},
    {"google/protobuf/struct.proto",
     "message Struct { map<string, Value> fields; } message ListValue { repeated Value values; }"
     "message Value { oneof kind { NullValue null_value; double number_value; string string_value;"
     " bool bool_value; Struct struct_value; ListValue list_value; } }"
     "enum NullValue { NULL_VALUE; }", true},
    {"google/protobuf/wrappers.proto",
     WRAPPER("Double", "double") WRAPPER("Float", "float") WRAPPER("Int64", "int64")
     WRAPPER("UInt64", "uint64") WRAPPER("Int32", "int32") WRAPPER("UInt32", "uint32")
     WRAPPER("Bool", "bool") WRAPPER("String", "string") WRAPPER("Bytes", "bytes"), true},
    {"google/protobuf/api.proto",
     IMPORT("source_context") IMPORT("type")
     "message Api { string name; repeated Method methods; repeated Option options; string version;"
     " SourceContext source_context; repeated Mixin mixins; Syntax syntax; string edition; }"
     "message Method { string name; string request_type_url; bool request_streaming;"
     " string response_type_url; bool response_streaming; repeated Option options; Syntax syntax;"
     " string edition; } message Mixin { string name; string root; }", false},
    {"google/protobuf/type.proto",
     IMPORT("any") IMPORT("source_context")
     "message Type { string name; repeated Field fields; repeated string oneofs;"
     " repeated Option options; SourceContext source_context; Syntax syntax; string edition; }"
     "message Field { Kind kind; Cardinality cardinality; int32 number; string name;"
     " string type_url = 6; int32 oneof_index; bool packed; repeated Option options;"
     " string json_name; string default_value;"
     " enum Kind { TYPE_UNKNOWN; TYPE_DOUBLE; TYPE_FLOAT; TYPE_INT64; TYPE_UINT64; TYPE_INT32;"
     " TYPE_FIXED64; TYPE_FIXED32; TYPE_BOOL; TYPE_STRING; TYPE_GROUP; TYPE_MESSAGE; TYPE_BYTES;"
     " TYPE_UINT32; TYPE_ENUM; TYPE_SFIXED32; TYPE_SFIXED64; TYPE_SINT32; TYPE_SINT64; }"
     " enum Cardinality { CARDINALITY_UNKNOWN; CARDINALITY_OPTIONAL; CARDINALITY_REQUIRED;"
     " CARDINALITY_REPEATED; } }"
     "message Enum { string name; repeated EnumValue enumvalue; repeated Option options;"
     " SourceContext source_context; Syntax syntax; string edition; }"
     "message EnumValue { string name; int32 number; repeated Option options; }"
     "message Option { string name; Any value; }"
     "enum Syntax { SYNTAX_PROTO2; SYNTAX_PROTO3; SYNTAX_EDITIONS; }", false},

    {"google/type/calendar_period.proto",
     "enum CalendarPeriod { CALENDAR_PERIOD_UNSPECIFIED; DAY; WEEK; FORTNIGHT; MONTH; QUARTER;"
     " HALF; YEAR; }", false},
    {"google/type/color.proto",
     IMPORT("wrappers")
     "message Color { float red; float green; float blue; protobuf.FloatValue alpha; }", false},
    {"google/type/date.proto", "message Date { int32 year; int32 month; int32 day; }", false},
    {"google/type/datetime.proto",
     IMPORT("duration")
     "message DateTime { int32 year; int32 month; int32 day; int32 hours; int32 minutes;"
     " int32 seconds; int32 nanos;"
     " oneof time_offset { protobuf.Duration utc_offset; TimeZone time_zone; } }"
     "message TimeZone { string id; string version; }", false},
    {"google/type/dayofweek.proto",
     "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED; MONDAY; TUESDAY; WEDNESDAY; THURSDAY; FRIDAY;"
     " SATURDAY; SUNDAY; }", false},
    {"google/type/decimal.proto", "message Decimal { string value; }", false},
    {"google/type/expr.proto",
     "message Expr { string expression; string title; string description; string location; }",
     false},
    {"google/type/fraction.proto",
     "message Fraction { int64 numerator; int64 denominator; }", false},
    {"google/type/interval.proto",
     IMPORT("timestamp")
     "message Interval { protobuf.Timestamp start_time; protobuf.Timestamp end_time; }", false},
    {"google/type/latlng.proto", "message LatLng { double latitude; double longitude; }", false},
    {"google/type/money.proto",
     "message Money { string currency_code; int64 units; int32 nanos; }", false},
    {"google/type/month.proto",
     "enum Month { MONTH_UNSPECIFIED; JANUARY; FEBRUARY; MARCH; APRIL; MAY; JUNE; JULY; AUGUST;"
     " SEPTEMBER; OCTOBER; NOVEMBER; DECEMBER; }", false},
    {"google/type/phone_number.proto",
     "message PhoneNumber { oneof kind { string e164_number; ShortCode short_code; }"
     " string extension; message ShortCode { string region_code; string number; } }", false},
    {"google/type/postal_address.proto",
     "message PostalAddress { int32 revision; string region_code; string language_code;"
     " string postal_code; string sorting_code; string administrative_area; string locality;"
     " string sublocality; repeated string address_lines; repeated string recipients;"
     " string organization; }", false},
    {"google/type/quaternion.proto",
     "message Quaternion { double x; double y; double z; double w; }", false},
    {"google/type/timeofday.proto",
     "message TimeOfDay { int32 hours; int32 minutes; int32 seconds; int32 nanos; }", false},

    {"confluent/meta.proto",
     IMPORT("descriptor")
     "message Meta { string doc; map<string, string> params; repeated string tags;"
     " repeated Rule rules; } message Rule { string name; string doc; string expr; string sql; }"
     EXTEND("File", "file") EXTEND("Message", "message") EXTEND("Field", "field")
     EXTEND("Enum", "enum") EXTEND("EnumValue", "enum_value"), false},
    {"confluent/type/decimal.proto",
     "message Decimal { bytes value; uint32 precision; int32 scale; }", true},
    {"confluent/types/decimal.proto", "import public 'confluent/type/decimal.proto';", true},
    {"confluent/type/variant.proto", "message Variant { bytes metadata; bytes value; }", false},
};
/* clang-format on */

bool proto_builtin_text(const char *path, bool has_reference, struct buf *out)
{
    for (const struct builtin *file = BUILTINS; file < BUILTINS + ARRAY_COUNT(BUILTINS); file++) {
        if (strcmp(file->path, path) != 0 || (has_reference && !file->fixed))
            continue;
        buf_printf(out, "syntax = 'proto%d'; package ",
                   file->text == DESCRIPTOR_DECLARATIONS ? 2 : 3);
        for (const char *at = path, *end = strrchr(path, '/'); at < end; at++)
            buf_put_byte(out, *at == '/' ? '.' : (uint8_t)*at);
        buf_printf(out, "; %s", file->text);
        return true;
    }
    return false;
}

enum proto_special proto_builtin_special(const struct proto_message *message)
{
    static const char *const NAMES[] = {
        [SPECIAL_TIMESTAMP] = "google.protobuf.Timestamp",
        [SPECIAL_DURATION] = "google.protobuf.Duration",
        [SPECIAL_STRUCT] = "google.protobuf.Struct",
        [SPECIAL_VALUE] = "google.protobuf.Value",
        [SPECIAL_LIST] = "google.protobuf.ListValue",
        [SPECIAL_DECIMAL] = "confluent.type.Decimal",
    };
    if (strcmp(message->node.file->node.name, "google/protobuf/wrappers.proto") == 0)
        return SPECIAL_WRAPPER;
    for (enum proto_special special = 0; special < ARRAY_COUNT(NAMES); special++) {
        if (NAMES[special] && strcmp(NAMES[special], message->node.full_name) == 0)
            return special;
    }
    return SPECIAL_NONE;
}
