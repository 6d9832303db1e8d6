//! The engines' own functions and catalogs that show no tenant's rows. Anything that is not listed is refused.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::matcher::ddl::Dialect;

/// What calling a function on a hidden row could give away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Behaviour {
    /// Nothing: it fails on no stored value.
    Total,
    /// It may fail, and its error may quote the value.
    Partial,
    /// It has effects, gives another answer each time, or gives a type that others fail to be cast to.
    Volatile,
}

const POSTGRES_TOTAL: &str = "array_length ascii bit_length bool_and bool_or btrim cardinality char_length character_length \
    coalesce concat concat_ws count cume_dist current_database current_schema current_schemas dense_rank every first_value \
    greatest grouping initcap isempty isfinite json_agg jsonb_agg jsonb_exists jsonb_extract_path jsonb_extract_path_text \
    jsonb_typeof lag last_value lead least left length lower lower_inc ltrim max md5 min now nullif num_nonnulls num_nulls \
    octet_length percent_rank pg_backend_pid quote_ident quote_literal quote_nullable rank replace reverse right row \
    row_number rtrim similarity starts_with statement_timestamp string_agg strpos to_tsvector transaction_timestamp translate \
    unaccent upper upper_inc version";

const POSTGRES_PARTIAL: &str = "abbrev abs acos acosd acosh age any_value array_agg array_append array_cat array_dims \
    array_fill array_lower array_ndims array_position array_positions array_prepend array_remove array_replace \
    array_reverse array_sort array_to_json array_to_string array_to_tsvector array_upper asin asind asinh atan atan2 \
    atan2d atand atanh avg bit_and bit_count bit_or bit_xor bool broadcast casefold cbrt ceil ceiling chr \
    col_description convert_from convert_to corr cos cosd cosh cot covar_pop covar_samp crc32 crypt current_setting \
    current_time current_timestamp date date_add date_bin date_part date_subtract date_trunc datemultirange daterange \
    decode degrees difference digest div encode enum_first enum_last enum_range erf exp factorial family float4 float8 \
    floor format format_type gcd generate_series generate_subscripts get_bit get_byte get_current_ts_config \
    has_column_privilege has_schema_privilege has_sequence_privilege has_table_privilege hashtext hashtextextended \
    hmac host inet_server_port int2 int4 int4multirange int4range int8 int8multirange int8range json_array \
    json_array_elements json_array_elements_text json_array_length json_build_array json_build_object json_each \
    json_each_text json_extract_path json_extract_path_text json_object json_object_agg json_object_keys \
    json_populate_record json_populate_recordset json_strip_nulls json_to_record json_to_recordset json_typeof \
    jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object \
    jsonb_contains jsonb_each jsonb_each_text jsonb_exists_all jsonb_exists_any jsonb_insert jsonb_object \
    jsonb_object_agg jsonb_object_keys jsonb_path_exists jsonb_path_exists_tz jsonb_path_match jsonb_path_match_tz \
    jsonb_path_query jsonb_path_query_array jsonb_path_query_array_tz jsonb_path_query_first jsonb_path_query_first_tz \
    jsonb_populate_record jsonb_populate_recordset jsonb_pretty jsonb_set jsonb_set_lax jsonb_strip_nulls \
    jsonb_to_record jsonb_to_recordset jsonb_to_tsvector justify_days justify_hours justify_interval lcm levenshtein \
    like_escape ln localtime localtimestamp log log10 lower_inf lpad make_date make_interval make_time make_timestamp \
    make_timestamptz masklen metaphone min_scale mod mode multirange network normalize nth_value ntile nummultirange \
    numnode numrange obj_description overlay parse_ident percentile_cont percentile_disc pg_client_encoding \
    pg_collation_for pg_collation_is_visible pg_column_size pg_encoding_to_char pg_function_is_visible \
    pg_get_constraintdef pg_get_expr pg_get_function_arguments pg_get_indexdef pg_get_partkeydef \
    pg_get_serial_sequence pg_get_triggerdef pg_get_userbyid pg_get_viewdef pg_index_column_has_property \
    pg_input_is_valid pg_is_in_recovery pg_my_temp_schema pg_postmaster_start_time pg_size_pretty pg_table_is_visible \
    pg_type_is_visible phraseto_tsquery pi plainto_tsquery point pow power querytree radians range_agg \
    range_intersect_agg range_merge regexp_count regexp_instr regexp_like regexp_match regexp_matches regexp_replace \
    regexp_split_to_array regexp_split_to_table regexp_substr regr_avgx regr_avgy regr_count regr_intercept regr_r2 \
    regr_slope regr_sxx regr_sxy regr_syy repeat round row_to_json rpad scale set_bit set_byte set_masklen setweight \
    sha224 sha256 sha384 sha512 sign sin sind sinh soundex split_part sqrt stddev stddev_pop stddev_samp \
    strict_word_similarity string_to_array string_to_table strip substr substring sum tan tand tanh text timestamptz \
    timezone to_ascii to_char to_date to_hex to_json to_jsonb to_number to_regclass to_regproc to_regtype to_timestamp \
    to_tsquery trim_array trim_scale trunc ts_delete ts_filter ts_headline ts_rank ts_rank_cd tsmultirange \
    tsquery_phrase tsrange tstzmultirange tstzrange tsvector_to_array unnest upper_inf uuid_extract_timestamp \
    uuid_extract_version uuid_generate_v5 var_pop var_samp variance websearch_to_tsquery width_bucket word_similarity";

const POSTGRES_VOLATILE: &str = "array_sample array_shuffle clock_timestamp currval gen_random_bytes gen_random_uuid gen_salt \
    lastval nextval pg_advisory_lock pg_advisory_lock_shared pg_advisory_unlock pg_advisory_unlock_all \
    pg_advisory_unlock_shared pg_advisory_xact_lock pg_advisory_xact_lock_shared pg_current_xact_id pg_sleep pg_typeof \
    pg_try_advisory_lock pg_try_advisory_lock_shared pg_try_advisory_xact_lock pg_try_advisory_xact_lock_shared random \
    random_normal timeofday txid_current uuid_generate_v1 uuid_generate_v4 uuidv4 uuidv7";

const SQLITE_TOTAL: &str = "acos acosh asin asinh atan atan2 atanh avg ceil ceiling char coalesce cos cosh count cume_dist \
    date datetime degrees dense_rank exp first_value floor if ifnull iif instr julianday lag last_value lead \
    length likelihood likely ln log log10 log2 lower ltrim max min mod nullif octet_length percent_rank pi pow power radians \
    rank round row_number rtrim sign sin sinh soundex sqlite_source_id sqlite_version sqrt strftime substr substring tan tanh \
    time timediff total trim trunc typeof unicode unixepoch unlikely upper";

const SQLITE_PARTIAL: &str = "abs bm25 concat concat_ws format generate_series glob group_concat hex highlight json \
    json_array json_array_insert json_array_length json_each json_error_position json_extract json_group_array \
    json_group_object json_insert json_object json_patch json_pretty json_quote json_remove json_replace json_set \
    json_tree json_type json_valid jsonb jsonb_array jsonb_each jsonb_extract jsonb_group_array jsonb_group_object \
    jsonb_insert jsonb_object jsonb_patch jsonb_remove jsonb_replace jsonb_set jsonb_tree like median nth_value ntile \
    percentile pragma_foreign_key_list pragma_index_info pragma_index_list pragma_index_xinfo pragma_table_info \
    pragma_table_list pragma_table_xinfo printf quote regexp replace snippet sqlite_compileoption_get \
    sqlite_compileoption_used string_agg sum unhex unistr zeroblob";

const SQLITE_VOLATILE: &str = "changes last_insert_rowid random randomblob total_changes";

/// The columns that listed functions return. On a function's result, any other `q.name` could be a call of `name`.
pub(super) const RESULT_COLUMNS: &[&str] = &["key", "lexeme", "ordinality", "positions", "value", "weights"];

/// Words that stand for a value with no parentheses.
pub(super) fn is_niladic(word: &str, dialect: Dialect) -> bool {
    const BOTH: &[&str] = &["current_date", "current_time", "current_timestamp"];
    const POSTGRES: &[&str] = &[
        "current_catalog",
        "current_role",
        "current_schema",
        "current_user",
        "localtime",
        "localtimestamp",
        "session_user",
        "user",
    ];
    BOTH.iter()
        .chain(if dialect == Dialect::Postgres { POSTGRES } else { &[] })
        .any(|known| known.eq_ignore_ascii_case(word))
}

/// How a function behaves, given its name in lower case.
pub(super) fn function(name: &str, dialect: Dialect) -> Option<Behaviour> {
    type Functions = LazyLock<HashMap<&'static str, Behaviour>>;
    fn table(lists: [&'static str; 3]) -> HashMap<&'static str, Behaviour> {
        let lists = lists.into_iter().zip([Behaviour::Total, Behaviour::Partial, Behaviour::Volatile]);
        lists.flat_map(|(names, behaviour)| names.split_whitespace().map(move |name| (name, behaviour))).collect()
    }
    static POSTGRES: Functions = LazyLock::new(|| table([POSTGRES_TOTAL, POSTGRES_PARTIAL, POSTGRES_VOLATILE]));
    static SQLITE: Functions = LazyLock::new(|| table([SQLITE_TOTAL, SQLITE_PARTIAL, SQLITE_VOLATILE]));
    if dialect == Dialect::Postgres { &POSTGRES } else { &SQLITE }.get(name).copied()
}

/// The schema of the catalog table that a name means, if it is one that describes only the schema.
pub(super) fn catalog(namespace: Option<&str>, name: &str, dialect: Dialect) -> Option<&'static str> {
    const POSTGRES: &str = "pg_am pg_attrdef pg_attribute pg_cast pg_class pg_collation pg_constraint pg_database pg_depend \
        pg_description pg_enum pg_extension pg_index pg_indexes pg_inherits pg_language pg_matviews pg_namespace pg_opclass \
        pg_operator pg_partitioned_table pg_proc pg_range pg_roles pg_sequence pg_settings pg_tables pg_tablespace pg_timezone_abbrevs \
        pg_timezone_names pg_trigger pg_type pg_views";
    const STANDARD: &str = "check_constraints columns constraint_column_usage domains element_types key_column_usage \
        referential_constraints schemata sequences table_constraints tables triggers views";
    let (home, names) = match (dialect, namespace) {
        (Dialect::Postgres, None | Some("pg_catalog")) => ("pg_catalog", POSTGRES),
        (Dialect::Postgres, Some("information_schema")) => ("information_schema", STANDARD),
        (Dialect::Sqlite, None | Some("temp")) if name.starts_with("sqlite_temp_") => {
            ("temp", "sqlite_temp_master sqlite_temp_schema")
        }
        (Dialect::Sqlite, None | Some("main")) => ("main", "sqlite_master sqlite_schema"),
        _ => return None,
    };
    names.split_whitespace().any(|known| super::names::same(known, name, dialect)).then_some(home)
}

/// Whether a function gives one value for one row, unlike an aggregate or a function that returns a set.
pub(super) fn is_scalar(name: &str) -> bool {
    const OTHERS: &str = "any_value avg bit_and bit_or bit_xor bool_and bool_or corr count every group_concat grouping max \
        median min mode regexp_matches sum total unnest variance";
    const PARTS: &[&str] = &[
        "_agg",
        "_each",
        "_elements",
        "_group_",
        "_keys",
        "_record",
        "_table",
        "covar_",
        "generate_",
        "percentile",
        "regr_",
        "stddev",
        "var_",
    ];
    name != "jsonb_path_query"
        && !OTHERS.split_whitespace().any(|other| other == name)
        && !PARTS.iter().any(|part| name.contains(part))
}
