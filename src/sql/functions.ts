import type { SqlDialect } from "./query.ts";

// Built-in functions without effects. A name is listed only for the warehouses that have it built in, because
// elsewhere it could only be a user's function.

function names(list: string): string[] {
  return list.trim().split(/\s+/);
}

const AGGREGATES: Record<SqlDialect | "all", string> = {
  all: "avg count max min sum",
  postgres: `any_value array_agg bit_and bit_or bit_xor bool_and bool_or corr covar_pop covar_samp every json_agg
    json_object_agg jsonb_agg jsonb_object_agg mode percentile_cont percentile_disc range_agg regr_avgx regr_avgy
    regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy stddev stddev_pop stddev_samp string_agg
    var_pop var_samp variance`,
  duckdb: `any_value approx_count_distinct approx_quantile arbitrary arg_max arg_min argmax argmin array_agg bit_and
    bit_or bit_xor bool_and bool_or corr count_if count_star countif covar_pop covar_samp entropy favg first fsum geomean
    group_concat histogram json_group_array json_group_object kurtosis last list listagg mad max_by mean median min_by
    mode percentile_cont percentile_disc product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count
    regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy skewness stddev stddev_pop stddev_samp string_agg
    var_pop var_samp variance weighted_avg`,
  sqlite: "group_concat json_group_array json_group_object string_agg total",
  mysql: `any_value bit_and bit_or bit_xor group_concat json_arrayagg json_objectagg std stddev stddev_pop stddev_samp
    var_pop var_samp variance`,
  snowflake: `any_value approx_count_distinct approx_percentile approx_top_k array_agg array_union_agg array_unique_agg
    arrayagg bitand_agg bitor_agg booland_agg boolor_agg boolxor_agg corr count_if covar_pop covar_samp hash_agg hll
    kurtosis listagg max_by median min_by mode object_agg percentile_cont percentile_disc regr_avgx regr_avgy regr_count
    regr_intercept regr_r2 regr_slope skew stddev stddev_pop stddev_samp var_pop var_samp variance variance_pop
    variance_samp`,
  bigquery: `any_value approx_count_distinct approx_quantiles approx_top_count approx_top_sum array_agg array_concat_agg
    bit_and bit_or bit_xor corr countif covar_pop covar_samp logical_and logical_or max_by min_by percentile_cont
    percentile_disc stddev stddev_pop stddev_samp string_agg var_pop var_samp variance`,
  redshift: `any_value bit_and bit_or bool_and bool_or listagg median percentile_cont percentile_disc stddev stddev_pop
    stddev_samp var_pop var_samp variance`,
  trino: `any_value approx_distinct approx_most_frequent approx_percentile arbitrary array_agg bitwise_and_agg
    bitwise_or_agg bool_and bool_or checksum corr count_if covar_pop covar_samp every geometric_mean histogram kurtosis
    listagg map_agg map_union max_by min_by multimap_agg regr_intercept regr_slope skewness stddev stddev_pop stddev_samp
    var_pop var_samp variance`,
  databricks: `any_value approx_count_distinct approx_percentile array_agg bit_and bit_or bit_xor bool_and bool_or
    collect_list collect_set corr count_if covar_pop covar_samp every first kurtosis last listagg max_by mean median min_by
    mode percentile percentile_approx percentile_cont percentile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2
    regr_slope skewness std stddev stddev_pop stddev_samp string_agg try_avg try_sum var_pop var_samp variance`,
};

const SCALARS: Record<SqlDialect | "all", string> = {
  all: `abs acos asin atan atan2 cast ceil coalesce concat cos cume_dist current_date current_time current_timestamp
    date dense_rank exp first_value floor lag last_value lead length ln log lower ltrim mod nth_value ntile nullif
    octet_length percent_rank pow power rank replace round row_number rtrim sign sin sqrt substr substring tan trim upper`,
  postgres: `age array array_append array_cat array_dims array_length array_lower array_position array_positions
    array_prepend array_remove array_replace array_to_json array_to_string array_upper ascii bit_length btrim cardinality
    cbrt ceiling char_length character_length chr clock_timestamp concat_ws convert_from convert_to cosh cot date_bin
    date_part date_trunc daterange decode degrees div encode extract float8 format gcd gen_random_uuid generate_series
    generate_subscripts greatest grouping initcap int4range int8range isempty isfinite json_array_elements
    json_array_elements_text json_array_length json_build_array json_build_object json_each json_each_text
    json_extract_path json_extract_path_text json_object json_object_keys json_strip_nulls json_typeof
    jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each
    jsonb_each_text jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object_keys jsonb_path_exists
    jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_set jsonb_strip_nulls jsonb_typeof justify_days
    justify_hours justify_interval lcm least left localtime localtimestamp log10 lpad make_date make_interval make_time
    make_timestamp make_timestamptz md5 now num_nonnulls num_nulls numrange overlay pi position quote_ident quote_literal
    radians random regexp_count regexp_instr regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array
    regexp_split_to_table regexp_substr repeat reverse right row row_to_json rpad scale sha224 sha256 sha384 sha512 sinh
    split_part starts_with statement_timestamp string_to_array string_to_table strpos tanh timezone to_char to_date
    to_hex to_json to_jsonb to_number to_timestamp transaction_timestamp translate trunc tsrange tstzrange unnest
    width_bucket`,
  duckdb: `age array array_append array_cat array_concat array_contains array_length array_position array_slice
    array_to_string ascii bit_count cardinality cbrt ceiling century char_length chr columns concat_ws contains cosh cot
    current_localtimestamp date_add date_diff date_part date_sub date_trunc datediff datepart datesub datetrunc day
    dayname dayofmonth dayofweek dayofyear degrees element_at ends_with epoch epoch_ms epoch_ns epoch_us even extract
    flatten format from_json gcd gen_random_uuid generate_series generate_subscripts get_current_timestamp greatest
    grouping grouping_id hash hex hour if ifnull instr isfinite isinf isnan isodow isoyear jaro_winkler_similarity json
    json_array json_array_length json_contains json_each json_extract json_extract_path json_extract_path_text
    json_extract_string json_keys json_object json_transform json_type json_valid json_value julian last_day lcase lcm
    least left len levenshtein list_aggregate list_append list_avg list_concat list_contains list_distinct list_extract
    list_filter list_has_all list_has_any list_max list_min list_position list_reduce list_reverse list_slice list_sort
    list_sum list_transform list_unique list_value localtime localtimestamp log10 log2 lpad make_date make_time
    make_timestamp make_timestamptz map map_extract map_keys map_values md5 microsecond millisecond minute month
    monthname now pi position prefix printf quarter radians random range regexp_extract regexp_extract_all
    regexp_full_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table repeat reverse right
    round_even row rpad second sha1 sha256 sinh split split_part starts_with str_split strftime string_split
    string_to_array strip_accents strlen strpos strptime struct_extract struct_pack suffix tanh time_bucket timezone
    to_days to_hours to_json to_minutes to_months to_seconds to_timestamp to_weeks to_years today transaction_timestamp
    translate trunc try try_cast try_strptime typeof ucase unnest uuid week weekday weekofyear year yearweek`,
  sqlite: `ceiling char concat_ws cosh datetime degrees format glob hex if ifnull iif instr json json_array
    json_array_length json_each json_extract json_insert json_object json_patch json_quote json_remove json_replace
    json_set json_tree json_type json_valid julianday like likely log10 log2 pi printf quote radians random sinh strftime
    tanh time timediff trunc typeof unicode unixepoch unlikely`,
  mysql: `adddate addtime ascii bin bit_count ceiling char char_length character_length concat_ws conv convert convert_tz
    cot crc32 curdate curtime date_add date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear degrees
    elt extract field find_in_set format from_base64 from_days from_unixtime greatest grouping hex hour if ifnull
    inet_aton inet_ntoa instr isnull json_array json_contains json_contains_path json_extract json_keys json_length
    json_object json_quote json_set json_type json_unquote json_valid json_value last_day lcase least left localtime
    localtimestamp locate log10 log2 lpad makedate maketime md5 microsecond mid minute month monthname now period_add
    period_diff pi position quarter radians rand regexp_instr regexp_like regexp_replace regexp_substr repeat reverse
    right rpad sec_to_time second sha sha1 sha2 soundex space str_to_date strcmp subdate substring_index subtime sysdate
    time time_format time_to_sec timediff timestamp timestampadd timestampdiff to_base64 to_days to_seconds truncate ucase
    unhex unix_timestamp utc_date utc_time utc_timestamp uuid week weekday weekofyear year yearweek`,
  snowflake: `add_months array_append array_cat array_compact array_construct array_construct_compact array_contains
    array_distinct array_flatten array_generate_range array_intersection array_max array_min array_position array_size
    array_slice array_sort array_to_string arrays_overlap as_varchar ascii base64_decode_string base64_encode bitand
    bitor bitxor cbrt char charindex chr collate concat_ws conditional_change_event conditional_true_event contains
    convert_timezone cosh cot date_from_parts date_part date_trunc dateadd datediff day dayname dayofmonth dayofweek
    dayofweekiso dayofyear decode degrees div0 div0null editdistance endswith equal_null extract filter flatten generator
    get get_path getdate greatest greatest_ignore_nulls grouping grouping_id hash haversine hex_encode hour iff ifnull
    initcap is_array is_null_value is_object json_extract_path_text last_day least least_ignore_nulls left len localtime
    localtimestamp lpad md5 md5_binary md5_hex minute month monthname months_between next_day normal nullifzero nvl nvl2
    object_construct object_construct_keep_null object_delete object_insert object_keys parse_json parse_url pi position
    previous_day quarter radians random ratio_to_report regexp_count regexp_instr regexp_like regexp_replace
    regexp_substr regexp_substr_all repeat reverse right rlike rpad second seq1 seq2 seq4 seq8 sha1 sha2 sinh soundex
    split split_part split_to_table square startswith strtok strtok_to_array sysdate systimestamp table tanh time
    time_from_parts time_slice timeadd timediff timestamp_from_parts timestamp_ntz_from_parts timestampadd timestampdiff
    to_array to_boolean to_char to_date to_decimal to_double to_json to_number to_numeric to_object to_time to_timestamp
    to_timestamp_ltz to_timestamp_ntz to_timestamp_tz to_varchar to_variant transform translate trunc truncate try_cast
    try_parse_json try_to_boolean try_to_date try_to_decimal try_to_double try_to_number try_to_numeric try_to_time
    try_to_timestamp try_to_timestamp_ltz try_to_timestamp_ntz try_to_timestamp_tz typeof uniform uuid_string week
    weekiso weekofyear width_bucket year yearofweek yearofweekiso zeroifnull`,
  bigquery: `array array_concat array_first array_last array_length array_reverse array_to_string ascii bit_count bool
    byte_length cbrt ceiling char_length character_length chr contains_substr cosh current_datetime date_add date_bucket
    date_diff date_from_unix_date date_sub date_trunc datetime datetime_add datetime_diff datetime_sub datetime_trunc div
    edit_distance ends_with extract farm_fingerprint float64 format format_date format_datetime format_time
    format_timestamp from_base64 from_hex generate_array generate_date_array generate_timestamp_array generate_uuid
    greatest grouping ieee_divide if ifnull initcap instr int64 is_inf is_nan json_array json_extract json_extract_array
    json_extract_scalar json_extract_string_array json_object json_query json_query_array json_type json_value
    json_value_array last_day lax_bool lax_float64 lax_int64 lax_string least left log10 lpad make_interval md5 net.host
    net.reg_domain normalize offset ordinal parse_date parse_datetime parse_json parse_numeric parse_time parse_timestamp
    rand range_bucket regexp_contains regexp_extract regexp_extract_all regexp_instr regexp_replace regexp_substr repeat
    reverse right rpad safe_add safe_cast safe_divide safe_multiply safe_negate safe_offset safe_ordinal safe_subtract
    sha1 sha256 sha512 sinh soundex split st_distance st_geogpoint st_x st_y starts_with string strpos struct tanh time
    time_add time_diff time_sub time_trunc timestamp timestamp_add timestamp_bucket timestamp_diff timestamp_micros
    timestamp_millis timestamp_seconds timestamp_sub timestamp_trunc to_base64 to_hex to_json to_json_string translate
    trunc unix_date unix_micros unix_millis unix_seconds unnest week`,
  redshift: `add_months array array_concat ascii bpcharcmp btrim cbrt ceiling char_length character_length charindex chr
    convert convert_timezone cot crc32 date_cmp date_part date_part_year date_trunc dateadd datediff decode degrees dexp
    dlog1 dlog10 extract fnv_hash get_array_length getdate greatest grouping initcap is_valid_json is_valid_json_array
    json_array_length json_extract_array_element_text json_extract_path_text json_parse json_serialize json_typeof
    last_day least left len lpad md5 months_between next_day nvl nvl2 pi position quote_ident quote_literal radians random
    ratio_to_report regexp_count regexp_instr regexp_replace regexp_substr repeat replicate reverse right rpad sha1 sha2
    soundex split_part split_to_array strpos strtol subarray sysdate timezone to_char to_date to_hex to_number to_timestamp
    translate trunc try_cast`,
  trino: `all_match any_match array_distinct array_except array_intersect array_join array_max array_min array_position
    array_remove array_sort array_union arrays_overlap at_timezone bitwise_and bitwise_or bitwise_xor cardinality cbrt
    ceiling chr codepoint concat_ws contains cosh crc32 date_add date_diff date_format date_parse date_trunc day
    day_of_month day_of_week day_of_year degrees dow doy element_at extract filter flatten format format_datetime
    from_base from_base64 from_hex from_iso8601_date from_iso8601_timestamp from_unixtime from_utf8 greatest grouping hour
    if is_finite is_infinite is_nan json_array_contains json_array_length json_extract json_extract_scalar json_format
    json_parse json_size last_day_of_month least levenshtein_distance localtime localtimestamp log10 log2 lpad map
    map_concat map_entries map_filter map_from_entries map_keys map_values md5 millisecond minute month none_match now
    parse_datetime pi position quarter radians rand random reduce regexp_count regexp_extract regexp_extract_all
    regexp_like regexp_replace regexp_split repeat reverse rpad second sequence sha1 sha256 sha512 sinh slice split
    split_part split_to_map starts_with strpos tanh to_base64 to_hex to_iso8601 to_unixtime to_utf8 transform
    transform_keys transform_values translate truncate try try_cast typeof unnest url_extract_host url_extract_parameter
    url_extract_path uuid week week_of_year width_bucket with_timezone xxhash64 year year_of_week yow zip zip_with`,
  databricks: `add_months aggregate array array_append array_compact array_contains array_distinct array_except
    array_intersect array_join array_max array_min array_position array_remove array_size array_sort array_union
    arrays_overlap arrays_zip ascii base64 bigint boolean bround btrim cardinality cbrt ceiling char_length
    character_length chr concat_ws contains conv convert_timezone cosh cot crc32 curdate date_add date_diff date_format
    date_from_unix_date date_part date_sub date_trunc dateadd datediff datepart day dayofmonth dayofweek dayofyear decimal
    decode degrees double element_at endswith equal_null exists explode explode_outer extract filter find_in_set flatten
    float forall format_number format_string from_json from_unixtime from_utc_timestamp get get_json_object greatest
    grouping grouping_id hash hex hour if ifnull initcap inline inline_outer instr int isnan isnotnull isnull
    json_array_length json_tuple last_day lcase least left len levenshtein localtimestamp locate log10 log1p log2 lpad
    make_date make_interval make_timestamp map map_concat map_contains_key map_entries map_filter map_from_arrays
    map_from_entries map_keys map_values md5 minute month months_between named_struct nanvl next_day now nullifzero nvl
    nvl2 parse_json parse_url pi pmod posexplode posexplode_outer position quarter radians rand randn random reduce
    regexp_count regexp_extract regexp_extract_all regexp_like regexp_replace regexp_substr repeat reverse right rlike
    rpad second sequence sha1 sha2 sinh size slice sort_array soundex split split_part stack startswith str_to_map string
    struct substring_index tanh timestamp timestamp_micros timestamp_millis timestamp_seconds timestampadd timestampdiff
    to_char to_date to_json to_number to_timestamp to_timestamp_ntz to_unix_timestamp to_utc_timestamp transform
    transform_keys transform_values translate trunc try_add try_cast try_divide try_element_at try_multiply try_subtract
    try_to_number try_to_timestamp typeof ucase unbase64 unhex unix_date unix_micros unix_millis unix_seconds
    unix_timestamp uuid weekday weekofyear width_bucket xxhash64 year zeroifnull zip_with`,
};

const BUILT_INS = new Map<string, Set<string>>(
  (Object.keys(SCALARS) as (keyof typeof SCALARS)[]).map((key) => [
    key,
    new Set(names(`${SCALARS[key]} ${AGGREGATES[key]}`)),
  ]),
);

/** The last few are the library's node types for aggregates that it renames. */
const AGGREGATE_NAMES = new Set(
  names(`${Object.values(AGGREGATES).join(" ")} aggregate_function within_group approx_distinct list_agg sum_if
    percentile bitwise_and_agg bitwise_or_agg bitwise_xor_agg bool_xor_agg json_array_agg j_s_o_n_array_agg
    j_s_o_n_object_agg j_s_o_n_b_object_agg`),
);

const RANDOM = new Set(
  names(`random rand randn randstr randomblob random_normal uniform uuid uuid_short uuid_string uuidv4 uuidv7
    gen_random_uuid generate_uuid uuid_generate_v4 uuid_generate_v1`),
);

const SET_RETURNING =
  /^(?:unnest|(?:pos)?explode(?:_outer)?|inline(?:_outer)?|stack|generate_s\w+|\w+_to_table|regexp_matches|jsonb?_(?:array_elements\w*|each\w*|object_keys|path_query))$/;

export function isHarmlessBuiltIn(name: string, dialect: SqlDialect): boolean {
  return [dialect, "all"].some((key) => BUILT_INS.get(key)?.has(name));
}

/** The functions that are listed for this dialect in particular. */
export function builtInsOf(dialect: SqlDialect): string[] {
  return [...(BUILT_INS.get(dialect) ?? [])];
}

export function isAggregateName(name: string): boolean {
  return AGGREGATE_NAMES.has(name);
}

export function isRandomName(name: string): boolean {
  return RANDOM.has(name);
}

/** In a select list, these yield several rows for each input row. */
export function isSetReturningName(name: string): boolean {
  return SET_RETURNING.test(name);
}
