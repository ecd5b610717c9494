std = 'lua51'
read_globals = { 'redis', 'cjson', 'cmsgpack', 'struct', 'bit', 'KEYS', 'ARGV', 'CONSTANTS' }
-- Redis gives a script none of these. The linker resolves `require` and `CONSTANTS` before it loads a script.
not_globals = { 'io', 'os', 'debug', 'package', 'print', 'dofile', 'loadfile' }
max_line_length = 120
