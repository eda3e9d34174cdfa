#include <stdint.h>

// A sum into an array, at places that the data picks.
// inputs: n = 1048579
void histogram(int n, const uint8_t pixel[n], int bins[256]) {
  for (int i = 0; i < n; i++) // reduction, threads
    bins[pixel[i]]++;
}
