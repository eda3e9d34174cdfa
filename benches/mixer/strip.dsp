// A strip of crates/mixer/c/mixer.c up to its sends. The first input rises from 0 to 1 in each block.
// The caller works out the coefficients, and how far they move in a block, at no cost to Faust.
import("stdfaust.lib");
setting = library("setting.lib").setting;

clean(x) = select2((abs(x) < 1e5) & (abs(x) > 1e-12), 0, x);

filter(k, x) = (step ~ (_, _)) : (!, !, _)
with {
  step(b, l) = b + (k(1) * (x - l) - k(0) * b), l + (k(1) * b + k(2) * (x - l)), k(3) * x + (k(4) * b + k(5) * l);
};

logarithm(x) = u * (16 + v * (16.0 / 3 + v * (16.0 / 5 + v * (16.0 / 7))))
with {
  root = sqrt(sqrt(sqrt(x)));
  u = (root - 1) / (root + 1);
  v = u * u;
};

exponential(x) = 1 + u * (1 + u * (0.5 + u * (1.0 / 6 + u * (1.0 / 24)))) : seq(i, 4, _ <: *)
with {
  u = x * (1.0 / 16);
};

compressor(k, x) = x * exponential(k(2) - reduction)
with {
  wanted = max((logarithm(abs(x)) - k(0)) * k(1), 0);
  held = (\(h).(max(wanted, h + nentry("from41", 0, 0, 1, 0) * (wanted - h)))) ~ _;
  reduction = (\(r).(r + nentry("from40", 0, 0, 1, 0) * (held - r))) ~ _;
};

process(along) = par(i, 7, *(setting(along, i))) :> clean
  : seq(f, 5, filter(\(j).(setting(along, 7 + 6 * f + j))))
  : compressor(\(j).(setting(along, 37 + j))) : clean;
