// Sums and their look-alikes.
#include <math.h>
#include <stdint.h>

// inputs: n = 1000003
// inputs: n = 0
int64_t total(int n, const int x[n]) {
  int64_t sum = 7;
  for (int i = 0; i < n; i++) // reduction, lanes, threads
    sum += x[i];
  return sum;
}

// inputs: n = 1000003
float ordered_total(int n, const float x[n]) {
  float sum = 0;
  for (int i = 0; i < n; i++) // sequential; fast: reduction, lanes, threads
    sum += x[i];
  return sum;
}

// inputs: n = 200003
int running_total(int n, const int x[n], int y[n]) {
  int sum = 0;
  for (int i = 0; i < n; i++) { // not parallel
    sum += x[i];
    y[i] = sum;
  }
  return sum;
}

// inputs: n = 200003
// inputs: n = 200004
int alternating(int n, const int x[n]) {
  int sum = 0;
  for (int i = 0; i < n; i++) // not parallel
    sum = x[i] - sum;
  return sum;
}

// inputs: n = 200003
uint32_t hash(int n, const uint8_t x[n]) {
  uint32_t h = 5381;
  for (int i = 0; i < n; i++) // not parallel
    h = h * 33 + x[i];
  return h;
}

// inputs: n = 200003; x = below(50)
int first_smallest(int n, const int x[n]) {
  int at = 0, least = x[0];
  for (int i = 1; i < n; i++) // reduction, lanes, threads
    if (x[i] < least) {
      least = x[i];
      at = i;
    }
  return at;
}

// inputs: n = 200003; x = uniform; x[5] = nan; x[150000] = nan
// inputs: n = 200003; x = uniform; x[0] = nan
// inputs: n = 200003; x = -uniform; x[9] = -0; x[150000] = 0
void largest(int n, const float x[n], float out[1]) {
  float top = x[0];
  for (int i = 1; i < n; i++)
    top = x[i] > top ? x[i] : top;
  out[0] = top;
}

// inputs: n = 200003; x = uniform - 0.5
int truncating_total(int n, const float x[n]) {
  int sum = 0;
  for (int i = 0; i < n; i++) // sequential
    sum += 10 * x[i];
  return sum;
}

// inputs: n = 200003; bins = below(256)
void count_values(int n, const uint8_t x[n], int bins[256]) {
  for (int i = 0; i < n; i++) // reduction, threads
    bins[x[i]] += 2;
}
