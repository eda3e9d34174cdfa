// One floating-point sum, returned to the caller.
// inputs: n = 262147
double distance(int n, const double x[n], const double y[n]) {
  double sum = 0;
  for (int i = 0; i < n; i++) // sequential; fast: reduction, lanes, threads
    sum += (x[i] - y[i]) * (x[i] - y[i]);
  return sum;
}
