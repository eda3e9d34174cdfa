// Written by xtask/fit_polynomials.py. Each function is the P of the formula above it.

// exp(r) = 1 + r P(r)
static float exp_polynomialf(float x) {
  float p = 1.18393339e-02f;
  p = p * x + 3.87865826e-02f;
  p = p * x + 1.67708799e-01f;
  p = p * x + 4.99837220e-01f;
  p = p * x + 1.00000823e+00f;
  return p;
}

// 2^r = 1 + r P(r)
static float exp2_polynomialf(float x) {
  float p = 1.89399766e-03f;
  p = p * x + 8.95414874e-03f;
  p = p * x + 5.58503941e-02f;
  p = p * x + 2.40148589e-01f;
  p = p * x + 6.93152845e-01f;
  return p;
}

// exp(r) - 1 = r + r^2 P(r)
static float expm1_polynomialf(float x) {
  float p = 1.38706528e-03f;
  p = p * x + 8.36625975e-03f;
  p = p * x + 4.16674353e-02f;
  p = p * x + 1.66665465e-01f;
  p = p * x + 4.99999970e-01f;
  return p;
}

// log(1 + f) = f + f^2 P(f)
static float log_polynomialf(float x) {
  float p = -1.00817055e-01f;
  p = p * x + 1.61350921e-01f;
  p = p * x - 1.72220930e-01f;
  p = p * x + 1.99112266e-01f;
  p = p * x - 2.49737084e-01f;
  p = p * x + 3.33346695e-01f;
  p = p * x - 5.00002623e-01f;
  return p;
}

// log(1 + f) = f + f^2 P(f)
static float close_log_polynomialf(float x) {
  float p = 8.84255543e-02f;
  p = p * x - 1.43205673e-01f;
  p = p * x + 1.48810014e-01f;
  p = p * x - 1.65655464e-01f;
  p = p * x + 1.99653909e-01f;
  p = p * x - 2.50021338e-01f;
  p = p * x + 3.33338737e-01f;
  p = p * x - 4.99999851e-01f;
  return p;
}

// 2 atanh(s / 2) = s + s^3 P(s^2)
static float pow_polynomialf(float x) {
  float p = 4.43117955e-04f;
  p = p * x + 2.23320094e-03f;
  p = p * x + 1.24998735e-02f;
  p = p * x + 8.33333358e-02f;
  return p;
}

// sin(r) = r + r^3 P(r^2)
static float wide_sin_polynomialf(float x) {
  float p = 2.58192495e-06f;
  p = p * x - 1.97985486e-04f;
  p = p * x + 8.33291095e-03f;
  p = p * x - 1.66666523e-01f;
  return p;
}

// sin(r) = r + r^3 P(r^2)
static float sin_polynomialf(float x) {
  float p = -1.94339795e-04f;
  p = p * x + 8.33150465e-03f;
  p = p * x - 1.66666433e-01f;
  return p;
}

// cos(r) = 1 + r^2 P(r^2)
static float cos_polynomialf(float x) {
  float p = -1.35239877e-03f;
  p = p * x + 4.16503288e-02f;
  p = p * x - 4.99997914e-01f;
  return p;
}

// tan(r) = r + r^3 P(r^2)
static float tan_polynomialf(float x) {
  float p = 6.05190732e-03f;
  p = p * x - 3.66004952e-03f;
  p = p * x + 1.41078206e-02f;
  p = p * x + 1.98833179e-02f;
  p = p * x + 5.43604977e-02f;
  p = p * x + 1.33297190e-01f;
  p = p * x + 3.33334446e-01f;
  return p;
}

// atan(t) = t + t^3 P(t^2)
static float atan_polynomialf(float x) {
  float p = 2.92033004e-03f;
  p = p * x - 1.63664315e-02f;
  p = p * x + 4.32093292e-02f;
  p = p * x - 7.55198896e-02f;
  p = p * x + 1.06658921e-01f;
  p = p * x - 1.42110243e-01f;
  p = p * x + 1.99937686e-01f;
  p = p * x - 3.33331525e-01f;
  return p;
}

// erfc(a) = exp(a P(a) - a)
static float erf_polynomialf(float x) {
  float p = -4.03637496e-05f;
  p = p * x + 3.78844299e-04f;
  p = p * x - 1.24684814e-03f;
  p = p * x - 2.10724684e-04f;
  p = p * x + 1.93241406e-02f;
  p = p * x - 1.02815032e-01f;
  p = p * x - 6.36616409e-01f;
  p = p * x - 1.28379211e-01f;
  return p;
}

// erfc(a) = exp(-a^2) (1 + u P(u - 3/8)) / (1 + 2 a), where u = a / (a + 3)
static float erfc_polynomialf(float x) {
  float p = -6.15464374e-02f;
  p = p * x + 6.88457370e-01f;
  p = p * x - 5.99754512e-01f;
  p = p * x - 1.29698682e+00f;
  p = p * x + 3.85559225e+00f;
  p = p * x - 5.09015989e+00f;
  p = p * x + 4.30294752e+00f;
  p = p * x - 2.42009974e+00f;
  p = p * x + 7.50337064e-01f;
  return p;
}

// exp(r) = 1 + r P(r)
static double exp_polynomial(double x) {
  double p = 3.9114360365254729e-07;
  p = p * x + 2.5535910907179291e-06;
  p = p * x + 2.4995258198261518e-05;
  p = p * x + 1.9829904943902469e-04;
  p = p * x + 1.3889313541025673e-03;
  p = p * x + 8.3333232245689799e-03;
  p = p * x + 4.1666668151880054e-02;
  p = p * x + 1.6666666654145557e-01;
  p = p * x + 5.0000000000522227e-01;
  p = p * x + 9.9999999999992462e-01;
  return p;
}

// 2^r = 1 + r P(r)
static double exp2_polynomial(double x) {
  double p = 1.0012962748922533e-08;
  p = p * x + 9.4318084347486318e-08;
  p = p * x + 1.3318619694805039e-06;
  p = p * x + 1.5244004458524145e-05;
  p = p * x + 1.5404000858384550e-04;
  p = p * x + 1.3333541993123803e-03;
  p = p * x + 9.6181294499290016e-03;
  p = p * x + 5.5504108623202500e-02;
  p = p * x + 2.4022650696160389e-01;
  p = p * x + 6.9314718055989322e-01;
  return p;
}

// exp(r) - 1 = r + r^2 P(r)
static double expm1_polynomial(double x) {
  double p = 2.5062998326538931e-08;
  p = p * x + 2.7625926595075880e-07;
  p = p * x + 2.7557373022083885e-06;
  p = p * x + 2.4801505521907902e-05;
  p = p * x + 1.9841269766028154e-04;
  p = p * x + 1.3888888931453053e-03;
  p = p * x + 8.3333333333621452e-03;
  p = p * x + 4.1666666666576140e-02;
  p = p * x + 1.6666666666666646e-01;
  p = p * x + 5.0000000000000056e-01;
  return p;
}

// 2 atanh(s / 2) = s + s^3 P(s^2)
static double log_polynomial(double x) {
  double p = 4.5152979015608897e-06;
  p = p * x + 1.8693942995444052e-05;
  p = p * x + 8.8786928765985466e-05;
  p = p * x + 4.3402731648064808e-04;
  p = p * x + 2.2321428704707605e-03;
  p = p * x + 1.2499999999817714e-02;
  p = p * x + 8.3333333333334175e-02;
  return p;
}

// 2 atanh(s / 2) = s + s^3 P(s^2)
static double pow_polynomial(double x) {
  double p = 1.0169986738962019e-06;
  p = p * x + 4.0412661367085436e-06;
  p = p * x + 1.8783421028446708e-05;
  p = p * x + 8.8778176967255367e-05;
  p = p * x + 4.3402778680990041e-04;
  p = p * x + 2.2321428569568439e-03;
  p = p * x + 1.2500000000001718e-02;
  p = p * x + 8.3333333333333329e-02;
  return p;
}

// sin(r) = r + r^3 P(r^2)
static double wide_sin_polynomial(double x) {
  double p = 2.7214166158113913e-15;
  p = p * x - 7.6430191830180148e-13;
  p = p * x + 1.6058940997929959e-10;
  p = p * x - 2.5052106904379701e-08;
  p = p * x + 2.7557319211569330e-06;
  p = p * x - 1.9841269841212479e-04;
  p = p * x + 8.3333333333332066e-03;
  p = p * x - 1.6666666666666666e-01;
  return p;
}

// sin(r) = r + r^3 P(r^2)
static double sin_polynomial(double x) {
  double p = 1.5895428943817884e-10;
  p = p * x - 2.5050734340573193e-08;
  p = p * x + 2.7557313538345120e-06;
  p = p * x - 1.9841269829358352e-04;
  p = p * x + 8.3333333333218407e-03;
  p = p * x - 1.6666666666666630e-01;
  return p;
}

// cos(r) = 1 + r^2 P(r^2)
static double cos_polynomial(double x) {
  double p = -1.1359888252330536e-11;
  p = p * x + 2.0875728458209046e-09;
  p = p * x - 2.7557314395659416e-07;
  p = p * x + 2.4801587289656477e-05;
  p = p * x - 1.3888888888874459e-03;
  p = p * x + 4.1666666666666602e-02;
  p = p * x - 5.0000000000000000e-01;
  return p;
}

// tan(r) = r + r^3 P(r^2)
static double tan_polynomial(double x) {
  double p = 2.0864697921114925e-05;
  p = p * x - 4.4882759787236803e-05;
  p = p * x + 8.9464270630704569e-05;
  p = p * x - 2.6399683809492492e-05;
  p = p * x + 1.3653553014888545e-04;
  p = p * x + 2.2237476834876770e-04;
  p = p * x + 5.9506651883635907e-04;
  p = p * x + 1.4547575243259879e-03;
  p = p * x + 3.5922891575793569e-03;
  p = p * x + 8.8632191544037210e-03;
  p = p * x + 2.1869489609830737e-02;
  p = p * x + 5.3968253926624243e-02;
  p = p * x + 1.3333333333414749e-01;
  p = p * x + 3.3333333333332776e-01;
  return p;
}

// atan(t) = t + t^3 P(t^2)
static double atan_polynomial(double x) {
  double p = -2.0259065501355561e-05;
  p = p * x + 2.2302752225028161e-04;
  p = p * x - 1.1640953977525830e-03;
  p = p * x + 3.8560417125885287e-03;
  p = p * x - 9.1846885510179516e-03;
  p = p * x + 1.6978217646802823e-02;
  p = p * x - 2.5826988535915873e-02;
  p = p * x + 3.4067965654104138e-02;
  p = p * x - 4.0926478653494719e-02;
  p = p * x + 4.6739542608745445e-02;
  p = p * x - 5.2392347343708887e-02;
  p = p * x + 5.8773082654521469e-02;
  p = p * x - 6.6658604695190443e-02;
  p = p * x + 7.6922129474276235e-02;
  p = p * x - 9.0909012373018960e-02;
  p = p * x + 1.1111110678894348e-01;
  p = p * x - 1.4285714271341665e-01;
  p = p * x + 1.9999999999755191e-01;
  p = p * x - 3.3333333333331860e-01;
  return p;
}

// erfc(a) = exp(a P(a) - a)
static double erf_polynomial(double x) {
  double p = 1.6393818509281056e-14;
  p = p * x - 4.7919340021032334e-13;
  p = p * x + 4.8367965341765480e-12;
  p = p * x + 2.7544312199710572e-12;
  p = p * x - 6.0182073649908388e-10;
  p = p * x + 7.7567842952835571e-09;
  p = p * x - 5.7889345006518319e-08;
  p = p * x + 2.9719072544169678e-07;
  p = p * x - 1.0941064546789087e-06;
  p = p * x + 2.7994294900273582e-06;
  p = p * x - 4.0113774862922612e-06;
  p = p * x - 2.3740445933259450e-06;
  p = p * x + 2.9015363965317292e-05;
  p = p * x - 6.4118377260711547e-05;
  p = p * x - 2.6026578679674476e-05;
  p = p * x + 5.9016834553546566e-04;
  p = p * x - 1.6962150579652728e-03;
  p = p * x + 2.0919585691664928e-04;
  p = p * x + 1.9128446910754507e-02;
  p = p * x - 1.0277260329778085e-01;
  p = p * x - 6.3661977236765044e-01;
  p = p * x - 1.2837916709551239e-01;
  return p;
}

// erfc(a) = exp(-a^2) (1 + u P(u - 3/8)) / (1 + 2 a), where u = a / (a + 3)
static double erfc_polynomial(double x) {
  double p = -1.6439674476954980e-02;
  p = p * x + 3.5079750707422828e-02;
  p = p * x + 4.3675287456471368e-03;
  p = p * x - 4.3914636068005240e-02;
  p = p * x - 1.5379659657933040e-02;
  p = p * x + 4.3431153308350956e-02;
  p = p * x + 4.8785113853796122e-02;
  p = p * x - 3.7214406633704476e-02;
  p = p * x - 9.9630852065604333e-02;
  p = p * x + 2.1263077122752834e-02;
  p = p * x + 1.8383596491057513e-01;
  p = p * x - 3.5831326398138214e-03;
  p = p * x - 3.5775096458166944e-01;
  p = p * x + 5.4884235690479649e-02;
  p = p * x + 7.6228750420761970e-01;
  p = p * x - 6.2582027040500188e-01;
  p = p * x - 1.3018160537242749e+00;
  p = p * x + 3.8573512338789144e+00;
  p = p * x - 5.0900625933947179e+00;
  p = p * x + 4.3029113580627270e+00;
  p = p * x - 2.4201000218563253e+00;
  p = p * x + 7.5033717314031267e-01;
  return p;
}
