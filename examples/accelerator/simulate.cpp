// Runs accelerator.v behind a file, which stands for its RAM and shows its registers.

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>

#include "Vaccelerator.h"

static const unsigned STATUS = 0x000, COMMAND = 0x200, CONTROL_BYTES = 0x400, DATA_SIZE = 0x330, DATA_START = 0x338;
// The registers are looked at once in so many cycles.
static const int BURST = 64;
static volatile sig_atomic_t must_stop;

struct Board {
  Vaccelerator block;
  volatile uint32_t *words = nullptr;
  size_t bytes = 0;

  void cycle() {
    block.clock = 0;
    block.eval();
    uint32_t read = 0;
    if (block.memory_address >= CONTROL_BYTES && block.memory_address < bytes) {
      volatile uint32_t *word = words + block.memory_address / 4;
      read = *word;
      // The host must see accesses in the block's order.
      std::atomic_thread_fence(std::memory_order_acq_rel);
      if (block.memory_write == 15) *word = block.memory_out;
      for (int byte = 0; byte < 4 && block.memory_write != 15; byte++)
        if (block.memory_write >> byte & 1) reinterpret_cast<volatile uint8_t *>(word)[byte] = block.memory_out >> 8 * byte;
    }
    block.clock = 1;
    block.eval();
    block.memory_in = read;
  }

  uint32_t read_register(unsigned address) {
    block.register_address = address;
    block.eval();
    return block.register_out;
  }

  void write_register(unsigned address, uint32_t value) {
    block.register_address = address, block.register_in = value, block.register_write = 1;
    cycle();
    block.register_write = 0;
  }
};

int main(int count, char **arguments) {
  if (count != 2) return fprintf(stderr, "usage: %s FILE\n", arguments[0]), 2;
  const char *path = arguments[1];
  for (int number : {SIGINT, SIGTERM, SIGHUP}) signal(number, [](int) { must_stop = 1; });

  Board board;
  board.block.power_on_reset = 1;
  board.cycle();
  board.block.power_on_reset = 0;

  size_t bytes = size_t{board.read_register(DATA_START)} + board.read_register(DATA_SIZE);
  int file = open(path, O_RDWR | O_CREAT | O_EXCL, 0666);
  if (file < 0) return perror(path), 1;
  void *mapping = ftruncate(file, bytes) ? MAP_FAILED : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapping == MAP_FAILED) return perror(path), unlink(path), 1;
  board.words = static_cast<uint32_t *>(mapping), board.bytes = bytes;
  for (unsigned address = 0; address < CONTROL_BYTES; address += 4) board.words[address / 4] = board.read_register(address);
  printf("%s is ready\n", path);
  fflush(stdout);

  while (!must_stop) {
    board.write_register(COMMAND, board.words[COMMAND / 4]);
    board.words[STATUS / 4] = board.read_register(STATUS);
    bool was_busy = false;
    for (int cycle = 0; cycle < BURST; cycle++) board.cycle(), was_busy |= board.block.busy;
    if (!was_busy) usleep(50);
  }
  unlink(path);
}
