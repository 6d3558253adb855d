/* Says where a program writes its counts. A variable would not do, as a test's child process gets few of them. */
void __llvm_profile_set_filename(const char *pattern);

__attribute__((constructor(101))) static void name_the_file(void) {
    __llvm_profile_set_filename(FOLDER "/%m.profraw");
}
