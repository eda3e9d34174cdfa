#include <math.h>

struct atom {
  double x, y, z;
  double fx, fy, fz;
};

static double nearest_image(double d, double box) { return d - box * rint(d / box); }

// Molecular dynamics: pair forces within a cut-off in a periodic box, on an array of structs. Returns the energy.
// inputs: n = 14 ** 3; box = 14 * 1.1; cutoff = 3.0; state = np.hstack([1.1 * np.indices((14, 14, 14)).reshape(3, n).T + 0.2 * uniform(n, 3), zeros(n, 3)])
double lennard_jones(int n, double box, double cutoff, double *state) {
  struct atom *atoms = (struct atom *)state;
  double energy = 0;
#pragma omp parallel for reduction(+ : energy)
  for (int i = 0; i < n; i++) {
    double fx = 0, fy = 0, fz = 0, own = 0;
#pragma omp simd reduction(+ : fx, fy, fz, own)
    for (int j = 0; j < n; j++) {
      if (j == i) continue;
      double dx = nearest_image(atoms[i].x - atoms[j].x, box);
      double dy = nearest_image(atoms[i].y - atoms[j].y, box);
      double dz = nearest_image(atoms[i].z - atoms[j].z, box);
      double r2 = dx * dx + dy * dy + dz * dz;
      if (r2 > cutoff * cutoff) continue;
      double inverse6 = 1 / (r2 * r2 * r2), force = 24 * inverse6 * (2 * inverse6 - 1) / r2;
      fx += force * dx;
      fy += force * dy;
      fz += force * dz;
      own += 4 * inverse6 * (inverse6 - 1);
    }
    atoms[i].fx = fx;
    atoms[i].fy = fy;
    atoms[i].fz = fz;
    energy += 0.5 * own;
  }
  return energy;
}
