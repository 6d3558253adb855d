/* Wine 8 lacks bcryptprimitives.dll, from which Rust's standard library takes its randomness. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T length) {
    return RtlGenRandom(data, (ULONG)length) ? TRUE : FALSE;
}
