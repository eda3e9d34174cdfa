// Adds a strip's signal to the 18 sums of the strips before it.
setting = library("setting.lib").setting;

process(along, x) = par(o, 18, +(x * setting(along, 42 + o)));
