config = declare_dependency(dependencies: [names, inih])
