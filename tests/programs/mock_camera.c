/* A V4L2 driver for LD_PRELOAD, which makes a camera of any empty file. It is 64x48, and offers MJPG, YUYV, GREY and NV12.

   Byte x of row y of picture n is 7n + 3y + x * x / 8, and padding is 0xEE. MOCK_CAMERA is a list of these words:

   mjpg      it starts in that format       pad=N     bytes after each row
   planes    the multi-planar interface     skip=N    picture N is dropped
   mmap      it has no USERPTR              damage=N  picture N has the error flag
   picky     USERPTR fails at QBUF          short=N   picture N is not all there
   busy      another program has it         stall=N   picture N never comes
   metadata  it captures no video           unplug=N  it goes before picture N */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/videodev2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BUFFERS = 3, ROOM = 1 << 20 };
static const unsigned codes[] = {V4L2_PIX_FMT_MJPEG, V4L2_PIX_FMT_YUYV, V4L2_PIX_FMT_GREY, V4L2_PIX_FMT_NV12};
static unsigned width = 64, height = 48, code, fps = 30, memory, is_streaming, sequence, queue[BUFFERS], given, taken;
static unsigned char *buffers[BUFFERS];

/* -1 if the word is not there. */
static int option(const char *word) {
  const char *found = strstr(getenv("MOCK_CAMERA"), word);
  return found ? atoi(found + strlen(word)) : -1;
}

static int has(const char *word) { return option(word) >= 0; }
static unsigned kind(void) { return has("planes") ? V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE : V4L2_BUF_TYPE_VIDEO_CAPTURE; }
static unsigned row_bytes(void) { return code == V4L2_PIX_FMT_YUYV ? 2 * width : width; }
static unsigned stride(void) { return row_bytes() + (has("pad=") ? option("pad=") : 0); }
static unsigned size(void) { return stride() * (code == V4L2_PIX_FMT_NV12 ? height * 3 / 2 : height); }

static int format(struct v4l2_format *format, int is_set) {
  struct v4l2_pix_format *pix = &format->fmt.pix;
  if (format->type != kind()) return EINVAL;
  if (is_set && has("busy")) return EBUSY;
  if (is_set && pix->width <= 640 && pix->height <= 480) width = pix->width & ~1, height = pix->height & ~1;
  for (int i = 0; i < 4; i++)
    if (is_set && pix->pixelformat == codes[i]) code = codes[i];
  if (has("planes"))
    format->fmt.pix_mp = (struct v4l2_pix_format_mplane){width, height, code, .plane_fmt = {{size(), stride()}}, .num_planes = 1};
  else
    *pix = (struct v4l2_pix_format){width, height, code, V4L2_FIELD_NONE, stride(), size()};
  return 0;
}

static int exchange(int file, unsigned request, struct v4l2_buffer *buffer) {
  if (buffer->type != kind() || buffer->memory != memory || buffer->index >= BUFFERS) return EINVAL;
  if (has("planes") && buffer->length != 1) return EINVAL;
  struct v4l2_plane *plane = has("planes") ? buffer->m.planes : NULL;
  unsigned *length = plane ? &plane->length : &buffer->length, index = buffer->index;
  if (request == VIDIOC_QUERYBUF) {
    *length = size(), *(plane ? &plane->m.mem_offset : &buffer->m.offset) = index * ROOM;
    buffers[index] = mmap(NULL, ROOM, PROT_WRITE, MAP_SHARED, file, index * ROOM);
    return ftruncate(file, BUFFERS * ROOM) ? errno : 0;
  }
  if (request == VIDIOC_QBUF) {
    unsigned long address = plane ? plane->m.userptr : buffer->m.userptr;
    if (memory == V4L2_MEMORY_USERPTR && (has("picky") || address % getpagesize() || *length < size())) return EFAULT;
    if (memory == V4L2_MEMORY_USERPTR) buffers[index] = (unsigned char *)address;
    /* From now on the device may write there. */
    memset(buffers[index], 0xEE, size());
    queue[given++ % BUFFERS] = index;
    return 0;
  }
  if (!is_streaming) return EINVAL;
  if (option("unplug=") == (int)sequence) return ENODEV;
  if (option("stall=") == (int)sequence || given == taken) return EAGAIN;
  sequence += option("skip=") == (int)sequence;
  buffer->index = queue[taken++ % BUFFERS];
  for (unsigned y = 0; y < size() / stride(); y++)
    for (unsigned x = 0; x < row_bytes(); x++) buffers[buffer->index][y * stride() + x] = 7 * sequence + 3 * y + x * x / 8;
  *(plane ? &plane->bytesused : &buffer->bytesused) = option("short=") == (int)sequence ? size() / 2 : size();
  buffer->flags = option("damage=") == (int)sequence ? V4L2_BUF_FLAG_ERROR : 0;
  buffer->sequence = sequence++;
  return 0;
}

static int serve(int file, unsigned request, void *argument) {
  struct v4l2_fmtdesc *offer = argument;
  struct v4l2_requestbuffers *wanted = argument;
  struct v4l2_fract *interval = &((struct v4l2_streamparm *)argument)->parm.capture.timeperframe;
  unsigned capture = has("planes") ? V4L2_CAP_VIDEO_CAPTURE_MPLANE : V4L2_CAP_VIDEO_CAPTURE;
  switch (request) {
  case VIDIOC_QUERYCAP:
    code = codes[!has("mjpg")];
    *(struct v4l2_capability *)argument = (struct v4l2_capability){
        .card = "Mock", .capabilities = V4L2_CAP_DEVICE_CAPS | V4L2_CAP_STREAMING | capture,
        .device_caps = V4L2_CAP_STREAMING | (has("metadata") ? V4L2_CAP_META_CAPTURE : capture)};
    return 0;
  case VIDIOC_ENUM_FMT:
    if (offer->type != kind() || offer->index >= 4) return EINVAL;
    offer->pixelformat = codes[offer->index], offer->flags = offer->index ? 0 : V4L2_FMT_FLAG_COMPRESSED;
    return 0;
  case VIDIOC_G_FMT:
  case VIDIOC_S_FMT:
    return format(argument, request == VIDIOC_S_FMT);
  case VIDIOC_S_PARM:
    fps = interval->denominator / interval->numerator > 45 ? 60 : 30;
    /* fall through */
  case VIDIOC_G_PARM:
    *interval = (struct v4l2_fract){1, fps};
    return 0;
  case VIDIOC_REQBUFS:
    if (wanted->type != kind() || (wanted->memory == V4L2_MEMORY_USERPTR && has("mmap"))) return EINVAL;
    if (is_streaming) return EBUSY;
    memory = wanted->memory, given = taken = 0, wanted->count = wanted->count ? BUFFERS : 0;
    return 0;
  case VIDIOC_QUERYBUF:
  case VIDIOC_QBUF:
  case VIDIOC_DQBUF:
    return exchange(file, request, argument);
  case VIDIOC_STREAMON:
  case VIDIOC_STREAMOFF:
    is_streaming = request == VIDIOC_STREAMON;
    return *(unsigned *)argument == kind() ? 0 : EINVAL;
  }
  return ENOTTY;
}

int ioctl(int file, unsigned long request, void *argument) {
  if (_IOC_TYPE(request) != 'V') return syscall(SYS_ioctl, file, request, argument);
  return (errno = serve(file, request, argument)) ? -1 : 0;
}
