kernel void nbody(int n, global const float4 *restrict body, global float *restrict accel) {
  int i = get_global_id(0);
  float3 here = body[i].xyz, sum = 0;
  for (int j = 0; j < n; j++) {
    float3 d = body[j].xyz - here;
    float r2 = d.x * d.x + d.y * d.y + d.z * d.z + 0.01f;
    sum += d * (body[j].w / (r2 * sqrt(r2)));
  }
  vstore3(sum, i, accel);
}
