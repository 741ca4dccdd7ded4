/* The driver, loaded at run time and never unloaded. Loading does not initialise it. */
#ifndef PROFI_DRIVER_H
#define PROFI_DRIVER_H

#include "core/base.h"

#include <cuda.h>

/* Written out, since the header's signatures change with the toolkit and the exports' do not. */
typedef struct {
    CUresult (*get_version)(int *);
    CUresult (*init)(unsigned);
    CUresult (*device_attribute)(int *, CUdevice_attribute, CUdevice);
    CUresult (*context_device)(CUdevice *);
    CUresult (*context_synchronize)(void);
    CUresult (*memory_allocate)(CUdeviceptr *, size_t);
    CUresult (*memory_free)(CUdeviceptr);
    CUresult (*memory_set)(CUdeviceptr, unsigned char, size_t, CUstream);
    CUresult (*event_query)(CUevent);
    CUresult (*device_count)(int *);
    CUresult (*device_name)(char *, int, CUdevice);
    CUresult (*device_uuid)(CUuuid *, CUdevice);
    CUresult (*context_current)(CUcontext *);
    CUresult (*context_id)(CUcontext, unsigned long long *);
    CUresult (*context_push)(CUcontext);
    CUresult (*context_pop)(CUcontext *);
    CUresult (*stream_context)(CUstream, CUcontext *);
    CUresult (*stream_is_capturing)(CUstream, CUstreamCaptureStatus *);
    CUresult (*exchange_capture_mode)(CUstreamCaptureMode *);
    CUresult (*event_create)(CUevent *, unsigned);
    CUresult (*event_record)(CUevent, CUstream);
    CUresult (*event_synchronize)(CUevent);
    CUresult (*event_elapsed)(float *, CUevent, CUevent);
    int version; /* 13000 for CUDA 13.0 */
} profi_driver_api;

extern PROFI_HIDDEN profi_driver_api profi_driver;

/* Either way, `reason` says how things stand. */
bool profi_driver_load(char reason[PROFI_MESSAGE_BYTES]);

#endif
