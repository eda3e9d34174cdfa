// Loops whose dependences only the data can tell.

// inputs: n = 200003; to = shuffled
// inputs: n = 200003; to = below(1000)
// inputs: n = 200003; to = shuffled; to[n - 1] = to[0]
void scatter(int n, const int to[n], const float x[n], float y[n]) {
  for (int i = 0; i < n; i++) // checked
    y[to[i]] = x[i] * x[i];
}

// inputs: n = 100003; a = uniform; to = shuffled; src = n + shuffled
// inputs: n = 100003; a = uniform; to = i + 1; src = i
// inputs: n = 100003; a = uniform; to = i; src = i + 1
// inputs: n = 100003; a = uniform; to = shuffled; src = to[i]
void move(int n, const int to[n], const int src[n], float a[2 * n]) {
  for (int i = 0; i < n; i++) // checked
    a[to[i]] = 0.5f * a[src[i]] + 1;
}

// The addresses depend on values that the loop itself writes.
// inputs: n = 100003; link = below(n)
// inputs: n = 100003; link = i
void jump(int n, int link[n]) {
  for (int i = 0; i < n; i++) // checked
    link[i] = link[link[i]];
}

// inputs: n = 200003; cell = below(5000)
void deposit(int n, const int cell[n], const float mass[n], float grid[5000]) {
  for (int i = 0; i < n; i++) // not parallel
    grid[cell[i]] += mass[i];
}
