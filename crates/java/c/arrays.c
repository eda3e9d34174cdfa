/* Java's arrays, held still while a nest runs. */

#include <jni.h>

/* A JVM may limit how many references are asked for at once. */
#define REFERENCES_AT_ONCE 1024

/* An array of numbers counts as one row. Null has a length of -1. */
typedef struct {
  lc_array_type type;
  jint count, length, least;
  int is_even;
  jarray *objects;
  char **rows;
  jint *lengths;
  /* The rows side by side; and if they may be written, a second copy. */
  char *packed;
  /* Bytes low..high as they were; or for a table, the rows whose pointers are there. */
  char *saved;
  int64_t low, high;
} lc_array;

static size_t row_bytes(const lc_array *array, jint row) {
  return array->lengths[row] > 0 ? (size_t)array->lengths[row] * array->type.element_bytes : 0;
}

/* No JNI call may come between pinning and unpinning, so all references and lengths are fetched first. */
static int gather(JNIEnv *env, lc_array *array, jarray object) {
  array->length = object ? (*env)->GetArrayLength(env, object) : -1;
  jint count = !array->type.is_rows ? 1 : object ? array->length : 0;
  array->objects = calloc(count + (size_t)1, sizeof(jarray) + sizeof(char *) + sizeof(jint));
  if (!array->objects) return 0;
  array->rows = (char **)(array->objects + count);
  array->lengths = (jint *)(array->rows + count);
  array->is_even = 1;
  for (; array->count < count; array->count++) {
    jint row = array->count;
    if (row % REFERENCES_AT_ONCE == 0 && (*env)->EnsureLocalCapacity(env, REFERENCES_AT_ONCE + 1)) return (*env)->ExceptionClear(env), 0;
    jarray own = array->objects[row] = array->type.is_rows ? (*env)->GetObjectArrayElement(env, object, row) : object;
    jint length = array->lengths[row] = own ? (*env)->GetArrayLength(env, own) : -1;
    array->is_even &= length >= 0 && length == array->lengths[0];
    if (!row || length < array->least) array->least = length;
  }
  return 1;
}

static int pin(JNIEnv *env, lc_array *array) {
  for (jint row = 0; row < array->count; row++)
    if (array->objects[row] && !(array->rows[row] = (*env)->GetPrimitiveArrayCritical(env, array->objects[row], NULL))) return 0;
  return 1;
}

static void unpin(JNIEnv *env, lc_array *array) {
  for (jint row = 0; row < array->count; row++)
    if (array->rows[row]) (*env)->ReleasePrimitiveArrayCritical(env, array->objects[row], array->rows[row], 0);
  free(array->objects), free(array->packed);
}

/* Whether a pinned array is the array itself. Under -Xcheck:jni it is a copy, and two names of one array would part. */
static int pins_in_place(JNIEnv *env) {
  jarray array = (*env)->NewByteArray(env, 1);
  if (!array) return 0;
  void *first = (*env)->GetPrimitiveArrayCritical(env, array, NULL), *second = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  if (second) (*env)->ReleasePrimitiveArrayCritical(env, array, second, JNI_ABORT);
  if (first) (*env)->ReleasePrimitiveArrayCritical(env, array, first, JNI_ABORT);
  return first && first == second;
}

/* Copies even rows into one block, which a device can take. */
static int pack(lc_array *array) {
  size_t each = array->count ? row_bytes(array, 0) : 0, all = each * array->count;
  if (!(array->packed = malloc((all << array->type.is_written) + 1))) return 0;
  for (jint row = 0; row < array->count; row++) memcpy(array->packed + row * each, array->rows[row], each);
  if (array->type.is_written) memcpy(array->packed + all, array->packed, all);
  return 1;
}

/* Other threads may have written elements that the nest has not. */
static void unpack(const lc_array *array) {
  size_t each = array->count ? row_bytes(array, 0) : 0, all = each * array->count, size = array->type.element_bytes;
  for (jint row = 0; row < array->count; row++) {
    const char *new = array->packed + row * each, *old = new + all;
    for (size_t at = memcmp(new, old, each) ? 0 : each; at < each; at += size)
      if (memcmp(new + at, old + at, size)) memcpy(array->rows[row] + at, new + at, size);
  }
}

/* Goes through the bytes that may be written, and gives their number. It copies them if there is somewhere to keep them. */
static size_t exchange(const lc_array *array, int restores) {
  size_t total = 0;
  for (jint row = 0; row < array->count && array->low < array->high; row++) {
    int64_t place = row * (int64_t)sizeof(char *);
    if (array->type.is_rows && (place < array->low || place >= array->high)) continue;
    size_t end = row_bytes(array, row), start = 0;
    if (!array->type.is_rows) end = lesser(array->high, end), start = lesser(array->low, end);
    char *own = array->rows[row] + start;
    if (array->saved && start < end) memcpy(restores ? own : array->saved + total, restores ? array->saved + total : own, end - start);
    total += end - start;
  }
  return total;
}
