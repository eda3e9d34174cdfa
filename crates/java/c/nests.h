/* What the JNI side knows of a source file's loop nests. */

typedef struct {
  int element_bytes, is_rows, is_written;
} lc_array_type;

typedef struct {
  int (*entry)(void *frame), (*preflight)(void *frame);
} lc_version;

/* A nest with arrays of rows has code for each way that they can be. */
enum { LC_EVEN, LC_RAGGED, LC_PACKED };

/* Its frame has the numbers; then each array's address and length, and for rows, their least length and a table of all lengths. */
typedef struct {
  const char *place;
  int numbers, results, array_count;
  const lc_array_type *arrays;
  lc_version versions[3];
} lc_nest;

extern const lc_nest loopcast_nests[];
/* The class that declares the native method, as JNI names it. */
extern const char loopcast_class[];
int loopcast_is_supported(void *);
