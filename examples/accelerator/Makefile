# `make` builds the simulator, and `make synthesis` maps the block to a Xilinx 7-series part.

build/simulate: accelerator.v simulate.cpp
	verilator -Wall --cc --exe --build -O3 --Mdir build -o simulate accelerator.v simulate.cpp

synthesis: accelerator.v
	yosys -q -p 'read_verilog accelerator.v; synth_xilinx -top accelerator; check -assert; tee -o /dev/stdout stat'

.PHONY: synthesis
