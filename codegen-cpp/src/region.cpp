
// One parallel region for a whole sequence. Its first thread leads, and hands each phase to all of them.
#include <omp.h>

struct Team {
  void (*job)(void*, int);
  void* data;
  int shares;
};

static void meet() {
#pragma omp barrier
}

// The runtime may give fewer threads than were asked for.
static void work(const Team& team) {
  for (int share = omp_get_thread_num(); share < team.shares; share += omp_get_num_threads()) team.job(team.data, share);
  meet();
}

extern "C" void patchflux_phase(Team* team, void (*job)(void*, int), void* data, int shares) {
  *team = {job, data, shares};
  meet();
  work(*team);
}

extern "C" void patchflux_region(int threads, void (*lead)(void*, Team*), void* data) {
  Team team{};
#pragma omp parallel num_threads(threads)
  if (omp_get_thread_num() == 0) {
    lead(data, &team);
    team.job = nullptr;
    meet();
  } else {
    for (meet(); team.job; meet()) work(team);
  }
}
