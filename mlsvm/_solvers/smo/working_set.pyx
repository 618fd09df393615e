"""One round for one machine: review it, pick a working set, and solve for that set alone.

Most violators never become support vectors, so a round needs only the set's own small Gram matrix.
Full kernel rows are computed afterwards, and only for the variables that moved.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.string cimport memset
from libcpp.algorithm cimport nth_element

from mlsvm._kernels.block cimport load, locate, store, value_size
from mlsvm._kernels.sum_loops cimport Term
from mlsvm._native.blas cimport Strided
from mlsvm._native.memory cimport padded, scratch
from mlsvm._solvers.smo.machine cimport Record, freedom_of, is_free, ridge_of
from mlsvm._solvers.smo.newton cimport newton_cost, take_newton_step
from mlsvm._solvers.smo.step_loops cimport (
    CAN_FALL, CAN_RISE, Subproblem, Winners, find_winners, set_variable, take_steps,
)
from mlsvm._solvers.status cimport Status
from mlsvm._solvers.stopping cimport (
    is_past, review, status_at_limit_of_precision, target_violation,
)

# The largest error among many rows, in units of the typical one.
cdef const double ERROR_SPREAD = 4
# Nanoseconds of SMO between looks at the clock and at Ctrl-C.
cdef const double LONGEST_STRETCH = 5e6
cdef const long long MAX_STEPS_PER_VARIABLE = 1000


cdef int play_round(
    Machine* machine, KernelMatrix matrix, const Rules* rules, Desk* desk, int thread
) except -1 nogil:
    """Either set the machine's final status, or move its variables and list the changes."""
    cdef Record* record = &machine.record
    cdef Py_ssize_t n_violators = choose_members(machine, desk)
    record.progress.violation = record.top - record.bottom
    record.progress.rounding = ERROR_SPREAD * max(
        sqrt(max(record.squared_error, 0)),
        DBL_EPSILON * (1 + record.scale * sqrt(max(record.squared_length, 0))),
    )
    # However small its share of the time, a machine gets one round.
    cdef double deadline = rules.deadline if record.progress.n_iter else matrix.gram.team.deadline
    record.status = review(rules, &record.progress, machine.size, is_past(deadline))
    if record.status != Status.RUNNING:
        return 0

    # Precision is wasted while violators wait outside the set.
    cdef double target = 0.8 * target_violation(rules, &record.progress)
    if n_violators >= 0.7 * record.n_entrants and machine.size > SMALL_PROBLEM:
        target = max(target, 0.1 * record.progress.violation)
    cdef Subproblem problem
    build_subproblem(&problem, machine, matrix, desk, thread)
    cdef long long max_steps = MAX_STEPS_PER_VARIABLE * problem.size
    if rules.max_iter >= 0:
        max_steps = min(max_steps, rules.max_iter - record.progress.n_iter)
    cdef long long n_steps = solve(&problem, target, max_steps, rules.deadline, matrix, thread)
    record.progress.n_iter += n_steps
    record.progress.effort += n_steps + problem.size

    adopt_solution(machine, &problem, matrix, desk)
    if machine.changes.empty():
        record.status = status_at_limit_of_precision(rules, &record.progress)
    return 0


cdef Py_ssize_t choose_members(Machine* machine, Desk* desk) except -1 nogil:
    """Add the best of the other rows to the members, and return about how many of those violate.

    This also finds the machine's `top` and `bottom`.
    """
    cdef Record* record = &machine.record
    cdef Py_ssize_t row, n_kept = min(<Py_ssize_t>machine.members.size(), 3 * desk.max_size // 4)
    machine.members.resize(n_kept)
    # Without an intercept, a fixed gradient of zero stands in for it.
    record.top = -INFINITY if machine.fit_intercept else 0
    record.bottom = -record.top
    for row in machine.members:
        record.top = max(record.top, machine.gradient[row])
        record.bottom = min(record.bottom, machine.gradient[row])
        machine.freedom[row] = 0  # marks members, until the end of this function

    cdef bint takes_all = machine.size <= SMALL_PROBLEM
    record.n_entrants = 2 * machine.size if takes_all else min(
        record.n_entrants, desk.max_size - n_kept
    )
    cdef double top = find_candidates(machine, CAN_RISE, desk, desk.risers)
    cdef double bottom = -find_candidates(machine, CAN_FALL, desk, desk.fallers)
    cdef double level = (record.top + record.bottom) / 2 if n_kept else (top + bottom) / 2
    record.top, record.bottom = max(record.top, top), min(record.bottom, bottom)
    cdef Py_ssize_t n_violators = count_above(desk.risers, level)
    n_violators += count_above(desk.fallers, -level)
    if not takes_all:
        # Rows that nearly violate come too, since the round may well make them violate.
        record.n_entrants = min(record.n_entrants, FEWEST_ENTRANTS + 2 * n_violators)

    cdef Py_ssize_t n_entrants = record.n_entrants, half = n_entrants // 2
    admit(machine, desk.risers, max(half, n_entrants - <Py_ssize_t>desk.fallers.size()))
    admit(machine, desk.fallers, max(half, n_entrants - <Py_ssize_t>desk.risers.size()))
    for row in machine.members:
        machine.freedom[row] = freedom_of(machine.beta[row], machine.bound[row])
    return n_violators


cdef double find_candidates(
    Machine* machine, int direction, Desk* desk, vector[Candidate]& candidates
) except? -1 nogil:
    """List promising rows that can move in `direction`, and return the best score."""
    cdef Py_ssize_t subset, n_subsets = min(padded(2 * machine.record.n_entrants), machine.size)
    cdef double best = -INFINITY
    desk.scores.resize(n_subsets)
    desk.rows.resize(n_subsets)
    find_winners(machine.gradient, machine.freedom.data(), machine.size, direction,
                 Winners(desk.scores.data(), desk.rows.data(), n_subsets))
    candidates.clear()
    for subset in range(n_subsets):
        if desk.scores[subset] > -INFINITY:
            candidates.push_back(Candidate(-desk.scores[subset], desk.rows[subset]))
            best = max(best, desk.scores[subset])
    return best


cdef Py_ssize_t count_above(vector[Candidate]& candidates, double threshold) noexcept nogil:
    cdef Py_ssize_t count = 0
    cdef size_t i
    for i in range(candidates.size()):
        count += -candidates[i].first > threshold
    return count


cdef int admit(Machine* machine, vector[Candidate]& candidates, Py_ssize_t count) except -1 nogil:
    """Make members of the best `count` candidates."""
    cdef Py_ssize_t i, row
    count = min(count, <Py_ssize_t>candidates.size())
    nth_element(candidates.begin(), candidates.begin() + count, candidates.end())
    for i in range(count):
        row = candidates[i].second
        if machine.freedom[row]:
            machine.freedom[row] = 0
            machine.members.push_back(row)
    return 0


cdef int build_subproblem(
    Subproblem* problem, Machine* machine, KernelMatrix matrix, Desk* desk, int thread
) except -1 nogil:
    """Restrict the dual to the members.

    Without an intercept there is one more variable, unbounded and with a zero kernel row. It takes
    up the slack of sum(beta) = 0, so the same pair steps serve both kinds of machine.
    """
    cdef bint single = matrix.gram.single
    cdef Py_ssize_t n_members = machine.members.size(), item = value_size(single)
    cdef Py_ssize_t size = n_members + (not machine.fit_intercept), stride = padded(size)
    problem.size, problem.single = size, single
    problem.hessian = Strided(scratch(desk.hessian, size * stride * item), stride)
    problem.diagonal = scratch(desk.values, 2 * stride * item)
    problem.gradient = problem.diagonal + stride * item
    problem.rise_mask = <int*>scratch(desk.masks, 2 * stride * sizeof(int))
    problem.fall_mask = problem.rise_mask + stride
    desk.variables.resize(3 * size)
    problem.beta = desk.variables.data()
    problem.lower, problem.upper = problem.beta + size, problem.beta + 2 * size
    memset(problem.diagonal, 0, 2 * stride * item)
    memset(problem.rise_mask, 0, 2 * stride * sizeof(int))

    matrix.submatrix(machine.members.data(), n_members, problem.hessian, thread)
    cdef Py_ssize_t i, row
    cdef double diagonal, origin = gradient_origin(machine)
    problem.scale = 0
    for i in range(n_members):
        row = machine.members[i]
        memset(locate(problem.hessian, i, n_members, single), 0, (stride - n_members) * item)
        diagonal = load(problem.hessian.data, i * stride + i, single)
        problem.scale = max(problem.scale, abs(diagonal))
        diagonal += ridge_of(machine, row)
        store(problem.hessian.data, i * stride + i, diagonal, single)
        store(problem.diagonal, i, diagonal, single)
        store(problem.gradient, i, machine.gradient[row] - origin, single)
        problem.lower[i], problem.upper[i] = min(machine.bound[row], 0), max(machine.bound[row], 0)
        set_variable(problem, i, machine.beta[row])
    if not machine.fit_intercept:
        memset(locate(problem.hessian, n_members, 0, single), 0, stride * item)
        problem.lower[n_members], problem.upper[n_members] = -INFINITY, INFINITY
        set_variable(problem, n_members, 0)
    machine.record.scale = max(machine.record.scale, problem.scale)
    if problem.scale == 0:
        problem.scale = 1
    return 0


cdef inline double gradient_origin(Machine* machine) noexcept nogil:
    """Return a shift, which pair steps ignore, that keeps the gradient's digits in float32."""
    return (machine.record.top + machine.record.bottom) / 2 if machine.fit_intercept else 0


cdef long long solve(
    Subproblem* problem, double target, long long max_steps, double deadline, KernelMatrix matrix,
    int thread,
) except -1 nogil:
    """Take and count SMO steps, with a Newton step whenever they have cost more than one."""
    cdef double step_cost = 30 + 0.06 * problem.size * value_size(problem.single), credit = 0
    cdef long long allowed, taken, n_steps = 0
    while True:
        allowed = <long long>min(4.0 * problem.size, LONGEST_STRETCH / step_cost)
        allowed = min(allowed, max_steps - n_steps)
        taken = take_steps(problem, target, allowed)
        n_steps += taken
        if taken < allowed or n_steps == max_steps or is_past(deadline):
            return n_steps
        matrix.gram.team.check(thread)
        credit += taken * step_cost
        if credit > newton_cost(problem):
            credit -= take_newton_step(problem, matrix.gram.team, thread)


cdef int adopt_solution(
    Machine* machine, Subproblem* problem, KernelMatrix matrix, Desk* desk
) except -1 nogil:
    """Take over the subproblem's variables, and plan the next working set."""
    cdef double change, slope, origin = gradient_origin(machine)
    cdef Py_ssize_t i, row, n_entered = 0
    desk.stayers.clear()
    for i in range(<Py_ssize_t>machine.members.size()):
        row = machine.members[i]
        change = problem.beta[i] - machine.beta[row]
        if change != 0:
            n_entered += not is_free(machine, row)
            slope = machine.gradient[row] - origin + load(problem.gradient, i, problem.single)
            machine.record.progress.objective += change * slope / 2
            count_change(machine, matrix, row, machine.beta[row], problem.beta[i])
            machine.changes.push_back(Term(row, 0, -change))
            machine.gradient[row] -= ridge_of(machine, row) * change
            machine.beta[row] = problem.beta[i]
            machine.freedom[row] = freedom_of(machine.beta[row], machine.bound[row])
        if is_free(machine, row):
            desk.stayers.push_back(Candidate(-abs(change), row))
    return plan_next_round(machine, n_entered, matrix.gram.cost, desk)


cdef int plan_next_round(
    Machine* machine, Py_ssize_t n_entered, double value_cost, Desk* desk
) except -1 nogil:
    """Choose which members stay, and how many rows may join them."""
    cdef Record* record = &machine.record
    cdef Py_ssize_t i, n_kept = desk.stayers.size()
    # Grow while entrants prove useful, and whenever their Gram matrix is cheap beside full rows.
    cdef double n_full_rows = n_entered + machine.changes.size() * min(1, 0.3 / value_cost)
    record.n_entrants = <Py_ssize_t>max(
        FEWEST_ENTRANTS, 2 * n_entered, sqrt(0.1 * n_full_rows * machine.size)
    )
    # If the free variables cannot all stay, those that moved most do, and the rest take turns.
    if n_kept > 3 * desk.max_size // 4:
        record.is_crowded = True
    if record.is_crowded:
        record.n_entrants = desk.max_size // 3
        n_kept = min(n_kept, desk.max_size // 3)
        nth_element(desk.stayers.begin(), desk.stayers.begin() + n_kept, desk.stayers.end())
    machine.members.resize(n_kept)
    for i in range(n_kept):
        machine.members[i] = desk.stayers[i].second
    return 0


cdef void count_change(
    Machine* machine, KernelMatrix matrix, Py_ssize_t row, double old, double new
) noexcept nogil:
    """Keep the sums from which the gradient's rounding error is estimated."""
    cdef double error = matrix.gram.rounding_error(matrix.sources[row])
    machine.record.squared_length += new * new - old * old
    machine.record.squared_error += (new * error) ** 2 - (old * error) ** 2
