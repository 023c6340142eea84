// Solves random formulas under assumptions, and refutes the pigeonhole problem.
#include "cadical.hpp"

#include "workload.h"

static void solve_random(int variables) {
  CaDiCaL::Solver solver;
  auto literal = [&] {
    int variable = 1 + (int)random_below(variables);
    return random_below(2) ? variable : -variable;
  };
  for (int clause = 0; clause < variables * 41 / 10; clause++) {
    for (int i = 0; i < 3; i++) solver.add(literal());
    solver.add(0);
  }
  solver.simplify(1);
  for (int assumptions = 0; assumptions < 4; assumptions++) {
    for (int i = 0; i < assumptions; i++) solver.assume(literal());
    int status = solver.solve();
    mix(status);
    for (int variable = 1; status == 10 && variable <= variables; variable++) mix(solver.val(variable));
  }
}

static void seat_pigeons(int holes) {
  CaDiCaL::Solver solver;
  auto sits = [&](int pigeon, int hole) { return 1 + pigeon * holes + hole; };
  for (int pigeon = 0; pigeon <= holes; pigeon++) {
    for (int hole = 0; hole < holes; hole++) solver.add(sits(pigeon, hole));
    solver.add(0);
    for (int other = 0; other < pigeon; other++)
      for (int hole = 0; hole < holes; hole++)
        for (int literal : {-sits(pigeon, hole), -sits(other, hole), 0}) solver.add(literal);
  }
  CHECK(solver.solve() == 20);
  mix(solver.redundant());
}

static void run_round(void) {
  for (int variables = 110; variables < 150; variables += 10) solve_random(variables);
  end_phase("random");
  seat_pigeons(7);
  end_phase("pigeons");
}
