gateway = declare_dependency(dependencies: [http, store, proto])
