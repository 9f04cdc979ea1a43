/* An MPI job. Every rank launches ten kernels and one more for each lower rank. Those of the rank
 * that the argument names are 50 times as long. Rank 0 prints how many there were in all. */
#include "common.h"
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, total;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    setup();
    int count = 10 + rank;
    Lane lane = new_lane("spin", argc > 1 && atoi(argv[1]) == rank ? 20000000 : 400000, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) launch(lane, NULL);
    OK(clFinish(lane.queue));
    MPI_Reduce(&count, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%d kernels\n", total);
    drop_lane(lane);
    return MPI_Finalize();
}
