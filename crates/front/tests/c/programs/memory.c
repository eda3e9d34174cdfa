#include "digest.h"
#include <stddef.h>

typedef struct node node;
struct node {
  node *next;
  char tag;
  double value;
};
typedef struct {
  float x, y, z;
} vector;
struct nested {
  short id;
  union {
    float real;
    uint32_t bits;
  };
  struct {
    vector corner[2];
  } box;
  char name[5];
};
struct __attribute__((packed)) packed {
  char a;
  int b;
};
#pragma pack(push, 2)
struct pragma_packed {
  char a;
  double b;
};
#pragma pack(pop)
typedef struct {
  char a;
  _Alignas(16) char b;
} __attribute__((aligned(64))) aligned;

static vector scaled(vector v, float by) {
  v.x *= by;
  return (vector){v.x, .z = v.z * by};
}

CASE(structs) {
  uint64_t h = 0;
  vector v[3] = {{1, 2, 3}, {4}}, sum = {0};
  struct nested n = {7, {1.5f}, .box.corner[1] = {.y = 2, 3}, "abc"}, copy;
  struct packed p[2] = {{1, 2}, {3, 4}};
  struct pragma_packed q[2] = {{1, 2}, {3, 4}};
  for (int i = 0; i < 3; i++) {
    v[2] = scaled(i ? v[i - 1] : sum, 2);
    sum = (vector){sum.z + v[2].x, sum.x, sum.y + scaled(v[0], i).z};
    copy = n;
    n.bits += i;
    h = mix_real(mix_real(h, copy.real + copy.box.corner[1].z), sum.x + sum.y * 3 + sum.z * 7 + v[0].x);
    h = mix(h, copy.name[i + 1] + p[i & 1].b + (int)q[i & 1].b);
    h = mix(h, sizeof n + sizeof p + sizeof q + sizeof(aligned) + offsetof(aligned, b) + offsetof(struct nested, box));
  }
  return h;
}

static const int sparse[][3] = {[2] = {1, 2}, {4, 5, 6}, [0][1] = 9, 8};
static const struct {
  char key;
  float weight[2];
} entries[] = {{'a', {0.5f, 1.0 / 3}}, {'b', {-2}}};
static const char *const words[] = {"one", "three"};
static int grid[40][50], seed = 3;
float shared_scale = 2, shared[3] = {1, 2};
static float *const alias = shared + 1;
static const int five = 5;

static const int *row(int i) { return sparse[i]; }

CASE(file_scope) {
  uint64_t h = 0;
  const int *kept = 0;
  for (int i = 0; i < 4; i++) {
    static const short local[2][2] = {{1, -2}, {3}};
    int fixed[five];
    fixed[4] = i;
    grid[i][i + 1] += seed++;
    shared[i % 3] += shared_scale *= 1.5f;
    h = mix(h, sparse[i][1] + sparse[i][2] + local[i & 1][i >> 1] + words[i & 1][2] + grid[1][2] + fixed[4]);
    h = mix_real(h, entries[i & 1].weight[i >> 1] + *alias);
    kept = row(i);
  }
  return mix(h, (kept == sparse[3]) + seed);
}

CASE(pointers) {
  uint64_t h = 0;
  int a[10] = {1, 2, 3}, b[10] = {0}, *from = a, *to = b, *rows[2] = {a, b + 5};
  node nodes[3] = {{&nodes[2], 'a', 1}, {0, 'b', 2}, {nodes + 1, 'c', 4}};
  for (int step = 0; step < 3; step++) {
    int *p = from, *q = to + 10, *t;
    while (p != &from[10])
      *--q = *p++ + step;
    h = mix(h, (p - from) + (q < p == to < from + 10) + 2[to] + *(to + 9) + (p - 1)[-1]);
    t = from, from = to, to = t;
    rows[step & 1][step]++;
    *rows[1]++ += ((unsigned char *)a)[4 * step];
  }
  for (const node *n = nodes; n; n = n->next)
    h = mix_real(h, n->value * n->tag);
  for (int i = 0; i < 10; i++)
    h = mix(h, (i & 1 ? a : b)[i] + ((uintptr_t)&a[i] - (uintptr_t)a));
  return mix(h, from == b);
}

static void transpose(int n, int m, const double (*from)[m], double to[m][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      to[j][i] = from[i][j];
}

CASE(variable_lengths) {
  uint64_t h = 0;
  int n = 3, m = 4;
  typedef double row[m++];
  row a[n];
  double b[m - 1][n], *flat = &b[0][0];
  m = n = 1;
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 4; j++)
      a[i][j] = i * 10 + j + sizeof(row) + sizeof b;
  transpose(3, 4, a, b);
  for (int i = 0; i < 12; i++) {
    char scratch[i + 1][2];
    scratch[i][1] = i;
    h = mix_real(h, flat[i] + ((double(*)[m + 1])flat)[i / 2][1] + sizeof scratch + scratch[i][1]);
  }
  return h;
}

static void advance(int **p, int by) { *p += by; }

CASE(copies) {
  uint64_t h = 0;
  int a[80] = {1, 2, 3, [70] = 4}, b[80], *p = a, counter = 0, *escaped = &counter;
  for (int i = 0; i < 3; i++) {
    float f = i + 0.5f, sums[4];
    uint16_t half;
    memset(sums, 0, sizeof sums);
    memset(b, i, sizeof b);
    memcpy(b + i, a, 3 * sizeof *a);
    memcpy(&half, (char *)b + 3, 2);
    memcpy(a + 9, &f, 4);
    advance(&p, i);
    ++*escaped;
    h = mix(h, b[2] + b[79] + a[70] + half + a[9] + (int)sums[i] + *p + counter);
  }
  return h;
}
