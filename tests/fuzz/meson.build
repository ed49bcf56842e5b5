# Each target is `fuzz_NAME`: a libFuzzer program with -Dlibfuzzer=true, or else one that replays files.

# The few files of the gateway and the store that two of the targets run.
signing = declare_dependency(
  link_with: static_library('signing',
    '../../daemon/errors.c', '../../daemon/fronts/headers.c', '../../daemon/fronts/signature.c',
    '../../daemon/fronts/gateway/chunked.c', '../../daemon/fronts/gateway/s3_error.c',
    '../../lib/sigv4.c', '../../lib/xml.c', '../../proto/errors.c',
    dependencies: [base, expat]),
  dependencies: [base, expat])

fuzz_targets = {
  'actions': [[], [proto]],
  'chunked': [[], [signing]],
  'deletion_vector': [[], [proto, zlib]],
  'parquet': [[], [parquet]],
  'predicate': [files('../unit/predicate/table.c'), [predicate, check]],
  'sigv4': [[], [signing]],
}

foreach name, parts : fuzz_targets
  executable('fuzz_' + name, name + '.c', parts[0],
    get_option('libfuzzer') ? 'libfuzzer.c' : 'replay.c',
    link_args: get_option('libfuzzer') ? ['-fsanitize=fuzzer'] : [],
    dependencies: parts[1])
endforeach
