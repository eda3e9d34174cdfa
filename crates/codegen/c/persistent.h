/* Copies the arrays that a message names. Many loads are under way at once, since each may cross a bus. */
#define SWEEP(to, from, count) \
  for (u64 at = ITEM(0, x); at < (count); at += 8 * ITEMS) { \
    uint4 held[8]; \
    _Pragma("unroll") for (int k = 0; k < 8; k++) if (at + k * ITEMS < (count)) held[k] = (from)[at + k * ITEMS]; \
    _Pragma("unroll") for (int k = 0; k < 8; k++) if (at + k * ITEMS < (count)) (to)[at + k * ITEMS] = held[k]; \
  }

HELPER void lc_move(pointer shared, pointer own, LOCAL_SPACE char *nearby, u64 direction) {
  LOCAL_SPACE u64 *message = (LOCAL_SPACE u64 *)nearby;
  for (LOCAL_SPACE u64 *move = message + FIRST_MOVE, *end = move + MOVE_SLOTS * message[1]; move < end; move += MOVE_SLOTS) {
    u64 flags = move[0] & (direction | MOVE_LOCAL), count = move[3];
    GLOBAL_SPACE uint4 *far = (GLOBAL_SPACE uint4 *)(shared + move[1]);
    if (flags == MOVE_IN) SWEEP((GLOBAL_SPACE uint4 *)(own + move[2]), far, count)
    if (flags == MOVE_OUT) SWEEP(far, (GLOBAL_SPACE uint4 *)(own + move[2]), count)
    if (flags == (MOVE_IN | MOVE_LOCAL)) SWEEP((LOCAL_SPACE uint4 *)(nearby + move[2]), far, count)
    if (flags == (MOVE_OUT | MOVE_LOCAL)) SWEEP(far, (LOCAL_SPACE uint4 *)(nearby + move[2]), count)
  }
}

/* Only the leader waits and answers. The barriers pass on what it has seen, and bring it what the others have stored. */
FIXED_KERNEL(ITEMS, 1, 1) lc_serve(pointer own, pointer shared) {
  LOCAL_ARRAY char nearby[NEARBY_BYTES];
  LOCAL_SPACE u64 *message = (LOCAL_SPACE u64 *)nearby;
  GLOBAL_SPACE u64 *slots = (GLOBAL_SPACE u64 *)shared;
  for (u32 turn = 1;; turn++) {
    if (ITEM(0, x) == 0) AWAIT_TOKEN(slots + REQUEST, turn);
    GLOBAL_BARRIER;
    for (int at = ITEM(0, x); at < MESSAGE_SLOTS; at += ITEMS) message[at] = slots[REQUEST + 1 + at];
    GLOBAL_BARRIER;
    if (message[0] == STOP) return;
    lc_move(shared, own, nearby, MOVE_IN);
    GLOBAL_BARRIER;
    lc_block(shared, own, nearby);
    GLOBAL_BARRIER;
    lc_move(shared, own, nearby, MOVE_OUT);
    GLOBAL_BARRIER;
    if (ITEM(0, x) == 0) GIVE_TOKEN(slots + ANSWER, turn);
  }
}
