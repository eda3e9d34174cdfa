// Machine learning: a convolution layer with bias and ReLU, channels first, over a padded input.
// inputs: outputs = 32; inputs = 32; size = 56; k = 3; x = uniform(inputs * (size + k - 1) ** 2); weight = uniform(outputs * inputs * k * k) - 0.5; bias = uniform(outputs); y = zeros(outputs * size * size)
void conv_layer(int outputs, int inputs, int size, int k, const float *x, const float *weight, const float *bias,
                float *y) {
  int padded = size + k - 1;
#pragma omp parallel for collapse(2)
  for (int o = 0; o < outputs; o++)
    for (int row = 0; row < size; row++)
#pragma omp simd
      for (int col = 0; col < size; col++) {
        float acc = bias[o];
        for (int c = 0; c < inputs; c++)
          for (int i = 0; i < k; i++)
            for (int j = 0; j < k; j++)
              acc += x[(c * padded + row + i) * padded + col + j] * weight[((o * inputs + c) * k + i) * k + j];
        y[(o * size + row) * size + col] = acc > 0 ? acc : 0;
      }
}
