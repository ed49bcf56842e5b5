http = declare_dependency(dependencies: [base, microhttpd])
