store_deps = [base, curl, expat]
store = declare_dependency(dependencies: store_deps)
