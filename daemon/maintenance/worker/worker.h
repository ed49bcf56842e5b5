#pragma once

/* The whole life of a worker: takes one job from the socket, runs it, and gives the exit status. */
int worker_main(void);
