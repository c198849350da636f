struct Mailbox { volatile unsigned is_asked, is_answered; unsigned value; };

extern "C" __global__ void serve(Mailbox* mailbox) {
  if (threadIdx.x != 0) return;
  while (!mailbox->is_asked) {}
  __threadfence_system();
  mailbox->value *= 2;
  __threadfence_system();
  mailbox->is_answered = 1;
}
