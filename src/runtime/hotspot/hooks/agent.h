// The JVM's hooks: a JVMTI agent. It is part of the preloaded hooks, and a library of its own for a
// JVM that runs already.
#pragma once

#include "hooks/hooks.h"

#include <jvmti.h>

extern jvmtiEnv *hook_jvmti; // set once, before any event

// agent.c

// Whether the event is still wanted. If not, it turns all off.
bool jvm_wants(enum hook_event event);
// "java.lang.String", "int[]". Empty if it is not known.
void name_class_of(JNIEnv *jni, jobject object, char ret[MOST_HOOK_TEXT_BYTES]);
bool is_virtual_thread(JNIEnv *jni, jthread thread);
// `thread` is the current one.
void tell_java_sample(JNIEnv *jni, jthread thread, struct hook_sample sample);

// heap.c

void prepare_heap(JavaVM *vm);
jint heap_interval_bytes(void);
void JNICALL on_sampled_object(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
                               jclass class, jlong size);
void JNICALL on_object_free(jvmtiEnv *jvmti, jlong tag);
void JNICALL on_collection_start(jvmtiEnv *jvmti);
void JNICALL on_collection_finish(jvmtiEnv *jvmti);

// locks.c

void JNICALL on_monitor_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor);
void JNICALL on_monitor_entered(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor);
void hook_parking(JNIEnv *jni); // It may be called again.
void switch_virtual_parking(jvmtiEventMode mode);
