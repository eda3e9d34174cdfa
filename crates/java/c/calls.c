/* The native method that runs a nest. It follows the runtime of a built program, in one unit. */

/* As `Forecast` in the analysis. */
enum { CHECK_LIKELY_FAILS, CHECK_MAY_FAIL };
/* Saving more than this for each cycle of the original loop would cost more than lanes and threads can gain. */
#define MOST_SAVED_BYTES_A_CYCLE 4.0

typedef enum { DONE, DECLINED, CHECK_FAILED, DEVICE_FAILED } lc_ending;

/* That of the thread's call. */
static __thread jmp_buf *way_out;

static void leave_call(lc_ending ending) { longjmp(*way_out, ending); }
static void leave_after_device(const lc_site *site) { (void)site, leave_call(DEVICE_FAILED); }

static void leave_after_check(const lc_site *site, const char *const *pieces, const int64_t *values, int count) {
  (void)site, (void)pieces, (void)values, (void)count, leave_call(CHECK_FAILED);
}

static lc_ending enter(const lc_version *version, uint64_t *frame) {
  jmp_buf here;
  way_out = &here;
  switch (setjmp(here)) {
    case 0: return version->entry(frame), DONE;
    case CHECK_FAILED: return CHECK_FAILED;
    default: return DEVICE_FAILED;
  }
}

static int version_for(const lc_nest *nest, lc_array *arrays, int names_device) {
  lc_span spans[nest->array_count + 1];
  int has_rows = 0;
  for (int k = 0; k < nest->array_count; k++) {
    const lc_array *array = &arrays[k];
    if (array->type.is_rows && !array->is_even) return LC_RAGGED;
    has_rows |= array->type.is_rows;
    spans[k] = (lc_span){array->rows, array->count, 0, array->least > 0, array->type.is_written};
  }
  if (!has_rows || !names_device || !apart(spans, nest->array_count)) return LC_EVEN;
  for (int k = 0; k < nest->array_count; k++)
    if (arrays[k].type.is_rows && !pack(&arrays[k])) {
      while (k--) free(arrays[k].packed), arrays[k].packed = NULL;
      return LC_EVEN;
    }
  return LC_PACKED;
}

/* Runs a nest on pinned arrays. Unless it is done, or a device has failed, they are as they were. */
static lc_ending run_pinned(const lc_nest *nest, lc_array *arrays, uint64_t *numbers, int names_device) {
  const lc_version *version = &nest->versions[version_for(nest, arrays, names_device)];
  uint64_t frame[3 * (nest->numbers + 4 * nest->array_count) + nest->results + 2];
  int places[nest->array_count + 1], count = nest->numbers;
  memcpy(frame, numbers, count * sizeof *frame);
  for (int k = 0; k < nest->array_count; k++) {
    const lc_array *array = &arrays[k];
    places[k] = count;
    frame[count++] = (uintptr_t)(array->packed ? array->packed : array->type.is_rows ? (char *)array->rows : array->rows[0]);
    frame[count++] = array->length;
    if (array->type.is_rows) frame[count++] = array->least, frame[count++] = (uintptr_t)array->lengths;
  }
  uint64_t *results = frame + count;
  version->preflight(frame);
  if (results[0] == CHECK_LIKELY_FAILS) return DECLINED;

  size_t bytes = 0;
  for (int k = 0; k < nest->array_count && results[0] == CHECK_MAY_FAIL; k++) {
    int64_t low = results[2 + 2 * places[k]], high = results[3 + 2 * places[k]];
    if (arrays[k].packed) continue;
    arrays[k].low = low > 0 ? low : 0, arrays[k].high = high;
    bytes += exchange(&arrays[k], 0);
  }
  double cycles;
  memcpy(&cycles, &results[1], sizeof cycles);
  if (bytes > MOST_SAVED_BYTES_A_CYCLE * cycles && !names_device && !settings.shuffle) return DECLINED;
  char *saved = bytes ? scratch(bytes) : NULL, *rest = saved;
  if (bytes && !saved) return DECLINED;
  for (int k = 0; k < nest->array_count && saved; k++) arrays[k].saved = rest, rest += exchange(&arrays[k], 0);

  lc_ending ending = enter(version, frame);
  for (int k = 0; k < nest->array_count; k++) {
    if (ending == CHECK_FAILED) exchange(&arrays[k], 1);
    if (ending == DONE && arrays[k].packed && arrays[k].type.is_written) unpack(&arrays[k]);
  }
  release(saved, bytes);
  memcpy(numbers, results, nest->results * sizeof *results);
  return ending;
}

/* `numbers` has the inputs, and gets the results after them. `library` and `device` come from loopcast's jar, if that is in use. */
static jboolean run(JNIEnv *env, jclass owner, jint number, jlongArray numbers, jobjectArray objects, jbyteArray library, jstring device) {
  (void)owner;
  const lc_nest *nest = &loopcast_nests[number];
  if (library && !library_path) {
    jint length = (*env)->GetArrayLength(env, library);
    char *path = calloc(length + 1, 1);
    if (!path) return 0;
    (*env)->GetByteArrayRegion(env, library, 0, length, (jbyte *)path);
    library_path = path;
  }
  const char *chosen = device ? (*env)->GetStringUTFChars(env, device, NULL) : NULL, *on = device ? chosen : variable("LOOPCAST_ON");
  int uses_cpu_only = is_cpu(on), names_device = !uses_cpu_only && strcmp(on, "auto");
  if (chosen) (*env)->ReleaseStringUTFChars(env, device, chosen);
  if (names_device) loopcast_hooks_v1.least_cycles = LC_FORCING;
  if (loopcast_hooks_v1.devices) set_thread_flags(uses_cpu_only ? CPU_ONLY : 0);

  uint64_t values[nest->numbers + nest->results + 1];
  lc_array arrays[nest->array_count + 1];
  (*env)->GetLongArrayRegion(env, numbers, 0, nest->numbers, (jlong *)values);
  int is_ready = !(*env)->ExceptionCheck(env);
  for (int k = 0; k < nest->array_count; k++) {
    arrays[k] = (lc_array){.type = nest->arrays[k]};
    is_ready = is_ready && gather(env, &arrays[k], (*env)->GetObjectArrayElement(env, objects, k));
  }
  for (int k = 0; k < nest->array_count; k++) is_ready = is_ready && pin(env, &arrays[k]);
  lc_ending ending = is_ready ? run_pinned(nest, arrays, values, names_device) : DECLINED;
  for (int k = 0; k < nest->array_count; k++) unpin(env, &arrays[k]);

  if (ending == DONE) {
    (*env)->SetLongArrayRegion(env, numbers, nest->numbers, nest->results, (jlong *)values);
  } else if (ending == DEVICE_FAILED) {
    char message[2048];
    snprintf(message, sizeof message, "loopcast: %s: %s", nest->place, loopcast_hooks_v1.devices->error());
    jclass failure = (*env)->FindClass(env, "java/lang/IllegalStateException");
    if (failure) (*env)->ThrowNew(env, failure, message);
  } else if (settings.log) {
    fprintf(stderr, "loopcast: %s: %s, so the original loop runs\n", nest->place, ending == CHECK_FAILED ? "a check failed" : "a guard failed");
  }
  return ending == DONE;
}

JNIEXPORT jint JNI_OnLoad(JavaVM *machine, void *reserved) {
  JNIEnv *env;
  if ((*machine)->GetEnv(machine, (void **)&env, JNI_VERSION_1_6)) return JNI_ERR;
  const char *lack = !loopcast_is_supported(reserved) ? "it was built for instructions that this processor lacks; see LOOPCAST_VECTORS"
                     : !pins_in_place(env)            ? "this JVM gives native code copies of arrays"
                                                      : NULL;
  jclass found = (*env)->FindClass(env, lack ? "java/lang/UnsatisfiedLinkError" : loopcast_class);
  if (found && lack) (*env)->ThrowNew(env, found, lack);
  JNINativeMethod method = {"run", "(I[J[Ljava/lang/Object;[BLjava/lang/String;)Z", (void *)run};
  if (!found || lack || (*env)->RegisterNatives(env, found, &method, 1)) return JNI_ERR;
  loopcast_hooks_v1.fail = leave_after_check, loopcast_hooks_v1.give_up = leave_after_device;
  /* A thread may pick a device at any time. */
  offer_launches();
  return JNI_VERSION_1_6;
}
