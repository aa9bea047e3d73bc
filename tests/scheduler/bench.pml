/* A model of how idle workers sleep and are called (scheduler/pool/bench.c, and the loops of pool.c and
 * release.c), for Spin. Each statement is one atomic access of the C code, all of which are sequentially consistent.
 *
 * Publishers offer shares, and call one idle worker for each. A worker that takes a share stays busy for ever, as a
 * blocking tile may. So a lost call ends with a share on offer beside a sleeping worker. When the pool closes, all
 * that are not busy must leave. With -DNO_SECOND_LOOK or -DNO_COMPARISON the check must fail, which tests the model. */

#define WORKERS 2
#define PUBLISHERS 2
#define ALL ((1 << WORKERS) - 1)
#define SITTING (word & ALL)

byte word;      /* the bench: who sits, and above that who may be asleep */
byte in_kernel; /* the futex's queue */
byte on_offer, gone;
bool closing;

/* Leaves in `whom` those that were sitting. */
inline call(whom, sleepers) {
    if
    :: SITTING & whom ->
        d_step { sleepers = word >> WORKERS & whom; whom = word & whom; word = word & ~(whom | whom << WORKERS) };
        d_step { in_kernel = in_kernel & ~sleepers; sleepers = 0 }
    :: else -> whom = 0
    fi
}

active [WORKERS] proctype worker() {
    byte me = 1 << _pid, seen;
    do
    :: atomic { if :: on_offer > 0 -> on_offer--; break :: else fi };
       word = word | me;
       if :: closing -> break :: else fi;
       if
#ifndef NO_SECOND_LOOK
       :: on_offer > 0 -> word = word & ~me
#else
       :: false
#endif
       :: else -> /* spinning only reads, so it is left out */
           do
           :: seen = word;
              if
              :: !(seen & me) -> seen = 0; break
              :: else ->
                  atomic { /* the exchange; if it fails, `seen` is forgotten */
                      if
                      :: word == seen -> word = word | me << WORKERS; seen = word
                      :: else -> seen = 0
                      fi
                  };
                  atomic { /* FUTEX_WAIT compares and queues at once */
                      if
#ifndef NO_COMPARISON
                      :: seen && word == seen -> in_kernel = in_kernel | me
#else
                      :: seen -> in_kernel = in_kernel | me
#endif
                      :: else
                      fi;
                      seen = 0
                  };
                  !(in_kernel & me)
              fi
           od
       fi
    od;
    gone = gone | me
}

/* First the share's own worker, which may be any, and else the first that is idle. */
active [PUBLISHERS] proctype publisher() {
    byte whom, sleepers;
    atomic { on_offer++; if :: whom = 1 :: whom = 1 << (WORKERS - 1) fi };
    do
    :: call(whom, sleepers);
       atomic {
           if
           :: whom || !SITTING -> whom = 0; break
           :: else -> whom = SITTING & (ALL + 1 - SITTING)
           fi
       }
    od
}

/* `timeout` holds once nothing else can move. The pool may also close at any earlier time. */
active proctype owner() {
    byte whom = ALL, sleepers;
    if
    :: skip; timeout -> assert(on_offer == 0 || gone == ALL) /* it chooses first, or it could always move */
    :: skip
    fi;
    closing = true;
    call(whom, sleepers);
    timeout -> assert(gone == ALL)
}

/* A signal may end a wait without a call, which nothing may depend on or suffer from. */
active proctype signal() {
    in_kernel = in_kernel & ~1
}
