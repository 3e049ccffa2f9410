const names = (list: string): ReadonlySet<string> => new Set(list.trim().split(/\s+/));

/** DuckDB's aggregates, and its macros over them. Asking DuckDB would slow every start, so a test compares. */
export const AGGREGATES: ReadonlySet<string> = names(`
  any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_max_nulls_last
  arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg bool_and
  bool_or combine_aggr corr count count_if count_star countif covar_pop covar_samp decimal_average entropy favg first
  fsum group_concat histogram histogram_exact kahan_sum kurtosis kurtosis_pop last list listagg lttb mad max max_by
  mean median min min_by mode product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count
  regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness stddev stddev_pop
  stddev_samp string_agg sum sum_no_overflow sumkahan var_pop var_samp variance variant_group_object
  geomean geometric_mean json_group_array json_group_object variant_group_array wavg weighted_avg
  json_agg jsonb_agg json_object_agg jsonb_object_agg`);

/** Their result is not fixed by their arguments. */
export const VOLATILE: ReadonlySet<string> = names(
  'random uuid uuidv4 uuidv7 gen_random_uuid error sleep_ms',
);

/** They may read DuckDB's own clock, which tells each of its queries another time. */
export const CLOCK = /^(age|ago|txid_current|current_(transaction|connection|query)_id)$/;

/** They give several rows for one. */
export const EXPANDING: ReadonlySet<string> = names(
  'unnest unlist generate_subscripts regexp_split_to_table',
);

/** They show the DuckDB that all sessions share, or parse SQL that the engine has not seen. */
export const INTERNAL: RegExp =
  /^(current_(setting|query)|getvariable|setseed|write_log|json_(de)?serialize_\w+|pg_\w+|get_block_size|(next|curr|set)val)$/;

export const PURE_TABLE_FUNCTIONS: ReadonlySet<string> = names(
  'range generate_series unnest repeat json_each json_tree',
);

/** Their first argument is a path, or a list of them. */
export const FILE_TABLE_FUNCTIONS: ReadonlySet<string> = names(`
  read_csv read_csv_auto read_json read_json_auto read_ndjson read_ndjson_auto read_json_objects read_parquet
  parquet_scan parquet_metadata parquet_schema read_text read_blob glob`);

/** They hand on one of the values of their first argument, whatever its type. */
export const SELECTING: ReadonlySet<string> = names(`
  any_value arbitrary first last first_value last_value nth_value lag lead
  arg_max arg_min argmax argmin max_by min_by arg_max_null arg_min_null`);

/** They put their arguments, or the elements of a list, in order. `list_` or `array_` may stand before the name. */
export const SORTING: ReadonlySet<string> = names(`
  sort reverse_sort grade_up min max median mad quantile quantile_cont quantile_disc approx_quantile reservoir_quantile
  arg_max arg_min argmax argmin max_by min_by`);

/** They test their arguments, the elements of a list or the keys of a map for equality. */
export const TESTING_EQUALITY: ReadonlySet<string> = names(`
  distinct unique intersect mode entropy histogram histogram_exact approx_count_distinct approx_top_k
  map map_concat map_contains map_contains_entry map_contains_value map_extract map_extract_value element_at
  struct_contains struct_has struct_position struct_indexof`);

/** PostgreSQL's functions that give a set of rows from JSON, with the names of their columns. */
export function jsonSetColumns(name: string): readonly string[] | undefined {
  if (/^jsonb?_array_elements(_text)?$/.test(name)) return ['value'];
  if (/^jsonb?_object_keys$/.test(name)) return [name];
  return /^(jsonb_each|jsonb?_each_text)$/.test(name) ? ['key', 'value'] : undefined;
}

/** A cell that is given to one of these is read as a number. */
export const OF_NUMBERS: ReadonlySet<string> = names(`
  sum avg mean abs round ceil ceiling floor trunc sign sqrt pow power ^ ** exp ln log log10 product
  stddev stddev_pop stddev_samp variance var_pop var_samp`);

/** A cell that is given to one of these stays text. So it does wherever its own type is refused. */
export const OF_TEXTS: ReadonlySet<string> = names(`
  || concat concat_ws ~~ !~~ ~~* !~~* like_escape ilike_escape string_agg listagg group_concat md5 sha1 sha256 hex
  length len format printf strptime try_strptime array_extract array_slice`);
