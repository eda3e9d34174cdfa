// An AlmaIF accelerator with pocl.add.i32 and pocl.mul.i32: relative addresses, 4-byte pointers, packed arguments.
//
// The queue and the data memory are a RAM outside it. The host has one port of that RAM, and this block has the other.
module accelerator #(
    parameter [31:0] SLOTS = 4,  // a power of two
    parameter [31:0] DATA_BYTES = 1 << 20  // likewise
) (
    input clock,
    input power_on_reset,

    // The host's way to the registers.
    input [9:0] register_address,
    input register_write,
    input [31:0] register_in,
    output reg [31:0] register_out,

    // Addresses are in bytes, from the registers on. A read takes one cycle.
    output reg [31:0] memory_address,
    output [3:0] memory_write,
    output reg [31:0] memory_out,
    input [31:0] memory_in,

    output busy
);
  localparam [31:0] QUEUE_START = 'h400, READ_INDEX = QUEUE_START + 48, DATA_START = DATA_BYTES;
  localparam [31:0] RESET = 1, RUN = 2, STALL = 4;
  localparam [31:0] EMPTY = 1, SUCCESS = 1, FAILURE = 2;

  // ---- The registers ----

  reg [31:0] command;
  wire in_reset = command != RUN && command != STALL;

  always @(posedge clock)
    if (power_on_reset) command <= RESET;
    else if (register_write && register_address == 'h200) command <= register_in;

  always @*
    case (register_address)
      'h000:   register_out = {29'b0, in_reset, command == STALL, command != RUN};  // STATUS
      'h200:   register_out = command;
      'h300:   register_out = 'hACC;  // DEVICE_CLASS and DEVICE_ID are yours to choose
      'h304:   register_out = 1;
      'h308:   register_out = 3;  // INTERFACE_TYPE
      'h30C:   register_out = 1;  // CORE_COUNT
      'h310:   register_out = 1024;  // CTRL_SIZE
      'h320:   register_out = 64 * (SLOTS + 1);
      'h328:   register_out = QUEUE_START;
      'h330:   register_out = DATA_BYTES;
      'h338:   register_out = DATA_START;
      'h348:   register_out = 4;  // PTR_SIZE
      default: register_out = 0;
    endcase

  // ---- The kernels: one word of the output, from one of each input ----

  reg [31:0] kernel, a, b, result;
  reg is_known;

  always @* begin
    is_known = 1;
    case (kernel)
      1: result = a + b;
      2: result = a * b;
      default: {is_known, result} = 0;
    endcase
  end

  // ---- The queue reader. Each state makes one access, and takes two cycles ----

  localparam [3:0] INDEX = 0, HEADER = 1, METADATA = 2, DEPENDENCY = 3, AWAIT = 4, KERNEL = 5, GRID = 6, ARGUMENTS = 7;
  localparam [3:0] POINTER = 8, LOAD_A = 9, LOAD_B = 10, STORE = 11, SIGNAL = 12, CLEAR = 13, ADVANCE = 14;

  reg [3:0] state;
  reg is_second_cycle, is_barrier, has_failed;
  reg [1:0] dimensions;
  reg [2:0] step;  // which signal, dimension or argument is next
  reg [31:0] index, metadata, pointer, items, at_a, at_b, at_out;

  wire [31:0] packet = QUEUE_START + 64 * (1 + (index & (SLOTS - 1)));
  wire [31:0] steps = {29'b0, step};

  // A barrier's signals come as addresses on the bus. They have the same low bits, since the block is aligned to its size.
  function [31:0] in_data(input [31:0] offset);
    in_data = DATA_START | (offset & (DATA_BYTES - 1));
  endfunction

  always @* begin
    memory_out = 0;
    case (state)
      HEADER: memory_address = packet;
      METADATA: memory_address = packet + 56;
      DEPENDENCY: memory_address = packet + 8 + 8 * steps;
      AWAIT: memory_address = in_data(pointer);
      KERNEL: memory_address = packet + 32;
      GRID: memory_address = packet + 12 + 4 * steps;
      ARGUMENTS: memory_address = packet + 40;
      POINTER: memory_address = in_data(pointer + 4 * steps);
      LOAD_A: memory_address = in_data(at_a);
      LOAD_B: memory_address = in_data(at_b);
      STORE: {memory_address, memory_out} = {in_data(at_out), result};
      SIGNAL: {memory_address, memory_out} = {in_data(metadata), has_failed ? FAILURE : SUCCESS};
      CLEAR: {memory_address, memory_out} = {packet, EMPTY};
      ADVANCE: {memory_address, memory_out} = {READ_INDEX, index + 32'd1};
      default: memory_address = READ_INDEX;
    endcase
  end

  // PoCL's barriers have no metadata.
  wire writes_word = state == STORE || state == ADVANCE || (state == SIGNAL && metadata != 0);
  assign memory_write = command != RUN || !is_second_cycle ? 0 : writes_word ? 'b1111 : state == CLEAR ? 'b0011 : 0;
  assign busy = state > HEADER;

  always @(posedge clock)
    if (power_on_reset || in_reset) {state, is_second_cycle} <= {INDEX, 1'b0};
    else if (command == RUN) begin
      is_second_cycle <= !is_second_cycle;
      if (is_second_cycle)
        case (state)
          INDEX: {index, state} <= {memory_in, HEADER};
          HEADER: begin
            {is_barrier, dimensions} <= {memory_in[3], memory_in[17:16]};
            {step, items, has_failed} <= {3'd0, 32'd1, 1'b0};
            state <= memory_in[15:0] == EMPTY[15:0] ? INDEX : METADATA;
          end
          METADATA: {metadata, state} <= {memory_in, is_barrier ? DEPENDENCY : KERNEL};

          DEPENDENCY: {pointer, state} <= {memory_in, AWAIT};
          AWAIT: if (pointer == 0 || memory_in != 0) {step, state} <= {step + 3'd1, step == 4 ? SIGNAL : DEPENDENCY};

          KERNEL: {kernel, state} <= {memory_in, GRID};
          GRID: begin
            {items, step} <= {items * memory_in, step + 3'd1};
            if (step + 3'd1 >= {1'b0, dimensions}) state <= ARGUMENTS;
          end
          ARGUMENTS: begin
            {pointer, step, has_failed} <= {memory_in, 3'd0, !is_known};
            state <= is_known && items != 0 ? POINTER : SIGNAL;
          end
          POINTER: begin
            {at_a, at_b, at_out, step} <= {at_b, at_out, memory_in, step + 3'd1};
            if (step == 2) state <= LOAD_A;
          end

          LOAD_A: {a, at_a, state} <= {memory_in, at_a + 32'd4, LOAD_B};
          LOAD_B: {b, at_b, state} <= {memory_in, at_b + 32'd4, STORE};
          STORE: {at_out, items, state} <= {at_out + 32'd4, items - 32'd1, items == 1 ? SIGNAL : LOAD_A};

          SIGNAL: state <= CLEAR;
          CLEAR: state <= ADVANCE;
          default: state <= INDEX;
        endcase
    end
endmodule
