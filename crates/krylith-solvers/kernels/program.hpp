// Runs a short program on the device scalars. One thread does the arithmetic, in shared memory.

// Whether a requirement is met, or else the result of an operation in `result`.
DEVICE bool execute(int operation, T left, T right, T& result) {
  switch (operation) {
    case COPY: result = left; break;
    case NEGATE: result = -left; break;
    case CONJUGATE: result = conjugate(left); break;
    case REAL_PART: result = T{real(left)}; break;
    case SQUARE_ROOT: result = T{square_root(real(left))}; break;
    case ADD: result = left + right; break;
    case HYPOTENUSE: result = T{hypotenuse(modulus(real(left)), modulus(real(right)))}; break;
    case MULTIPLY: result = scaled(right, left); break;
    case DIVIDE: result = quotient(left, right); break;
    case DIVIDE_OR_ZERO: result = is_zero(right) ? T{} : quotient(left, right); break;
    case REQUIRE_LESS: return real(left) < real(right);
    case REQUIRE_FINITE: return is_finite(left);
    case REQUIRE_NONZERO: return !is_zero(left);
  }
  return true;
}

// A requirement that is not met ends the program, and raises the flag to the instruction's `target`.
DEVICE void run(const Program& program, Span<T> device_scalars) {
  if (is_halted(device_scalars)) return;
  static_assert(SLOTS + CONSTANTS <= BLOCK && INSTRUCTIONS <= BLOCK, "a thread for each");
  struct Machine {
    Array<T, SLOTS + CONSTANTS> scalars;
    Array<Instruction, INSTRUCTIONS> instructions;
  };
  SHARED(Machine, machine);
  if (thread() < SLOTS) machine.scalars[thread()] = device_scalars[thread()];
  if (thread() == 0) {
    // Fixed positions keep the parameter out of local memory.
    UNROLL for (int i = 0; i < CONSTANTS; ++i) machine.scalars[SLOTS + i] = program.constants[i];
    UNROLL for (int i = 0; i < INSTRUCTIONS; ++i) machine.instructions[i] = program.instructions[i];
  }
  barrier();
  for (int i = 0; thread() == 0 && i < program.length; ++i) {
    const Instruction next = machine.instructions[i];
    T result{};
    if (!execute(next.operation, machine.scalars[next.left], machine.scalars[next.right], result)) {
      machine.scalars[0] = T{RealOf<T>(next.target)};
      break;
    }
    if (next.operation < REQUIRE_LESS) machine.scalars[next.target] = result;
  }
  barrier();
  if (thread() < SLOTS) device_scalars.store(thread(), machine.scalars[thread()]);
}
