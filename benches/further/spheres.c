#include <math.h>
#include <stdint.h>

typedef struct {
  float x, y, z;
} vec3;

typedef struct {
  vec3 centre;
  float radius;
} sphere;

static float dot(vec3 a, vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static vec3 scaled(vec3 v, float by) {
  vec3 result = {v.x * by, v.y * by, v.z * by};
  return result;
}

// The distance along a ray from the origin, or a negative number for a miss.
static float hit(const sphere *s, vec3 ray) {
  float along = dot(s->centre, ray);
  float discriminant = along * along - dot(s->centre, s->centre) + s->radius * s->radius;
  if (discriminant < 0) return -1;
  return along - sqrtf(discriminant);
}

// Graphics: a ray caster that shades the nearest sphere by how squarely it faces the eye.
// inputs: h = 480; w = 640; count = 64; scene = uniform(count, 4) * [8, 6, 6, 0.5] + [-4, -3, 6, 0.2]; off_by = 1; slack = 0.002
void spheres(int h, int w, int count, const float *scene, uint8_t image[h][w]) {
  const sphere *world = (const sphere *)scene;
#pragma omp parallel for schedule(dynamic)
  for (int y = 0; y < h; y++)
#pragma omp simd
    for (int x = 0; x < w; x++) {
      vec3 ray = {x - 0.5f * w, y - 0.5f * h, w};
      ray = scaled(ray, 1 / sqrtf(dot(ray, ray)));
      float nearest = 1e30f;
      int which = -1;
      for (int i = 0; i < count; i++) {
        float t = hit(&world[i], ray);
        if (t > 0 && t < nearest) {
          nearest = t;
          which = i;
        }
      }
      float facing = which < 0 ? 0 : (dot(world[which].centre, ray) - nearest) / world[which].radius;
      image[y][x] = (uint8_t)(250 * facing);
    }
}
