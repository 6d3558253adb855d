/* Says where a program writes its counts. A variable would not do, as a test's child process gets few of them.
 * With %c they are written as it runs, so that those of a program that is killed count too. */
void __llvm_profile_set_filename(const char *pattern);

__attribute__((constructor(101))) static void name_the_file(void) {
    __llvm_profile_set_filename(FOLDER "/%c%m.profraw");
}
