deltactl_sources = files(run_command('sh', '-c', 'ls *.c 2>/dev/null; true', check: true).stdout().split())
deltactl_deps = [base, config, curl, proto, store]
