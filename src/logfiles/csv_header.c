#include "logfiles/csv_header.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"

/* Each list is of names between spaces. The first counter that a file has gives its steps. */
static const char counters[] =
    "global_step trainer/global_step train/global_step step steps _step time/total_timesteps "
    "total_timesteps total_steps timesteps training_iteration iteration iter epoch epochs episode "
    "round";
static const char split_columns[] = "split phase stage mode set subset dataset loader type";
static const char splits[] = "train training val valid validation dev test testing eval evaluation";
static const char key_columns[] = "metric tag key name";
static const char bookkeeping[] =
    "timestamp _timestamp wall_time pid trial_id experiment_id run_id hostname date";
static const char sample_columns[] =
    "id idx sample sample_id sample_idx image image_id file filename path label labels target "
    "pred prediction predictions predicted y_true y_pred";
static const char metric_words[] =
    "loss acc accuracy error reward return score lr perplexity ppl bleu auc f1 precision recall "
    "map iou miou dice psnr mse rmse mae wer train val valid eval";
static const char log_words[] =
    "log logs metrics history progress results summary stats scalars losses curve curves";

/* Returns the name's place in the list, or NULL. Case does not matter, and a space matches _. */
static const char *find_name(const char *list, const char *name, size_t length)
{
    for (const char *entry = list; *entry; entry += *entry == ' ') {
        size_t size = strcspn(entry, " "), same = 0;
        while (same < length && size == length &&
               entry[same] == (name[same] == ' ' ? '_' : tolower((unsigned char)name[same])))
            same++;
        if (same == size)
            return entry;
        entry += size;
    }
    return NULL;
}

static const char *find(const char *list, const char *name)
{
    return find_name(list, name, strlen(name));
}

static bool has_word(const char *list, const char *name)
{
    for (const char *word = name; *word;) {
        size_t length = strcspn(word, " _-/.:@(");
        if (find_name(list, word, length))
            return true;
        word += length + (word[length] != '\0');
    }
    return false;
}

static enum column_role role_of(const char *name, bool beside_value)
{
    /* Ray Tune repeats a trial's parameters under config/, and pandas names an index Unnamed. */
    if (!*name || find(bookkeeping, name) || skip_prefix(name, "config/") ||
        skip_prefix(name, "Unnamed: "))
        return COLUMN_IGNORED;
    if (is_counter_name(name))
        return COLUMN_COUNTER;
    if (beside_value && find(key_columns, name))
        return COLUMN_KEY;
    return find(split_columns, name) ? COLUMN_SPLIT : COLUMN_METRIC;
}

bool is_label(const struct column *column, const char *cell)
{
    return *cell &&
           (column->role == COLUMN_KEY || (column->role == COLUMN_SPLIT && has_word(splits, cell)));
}

static void add_column(struct csv_header *header, struct map *seen, const char *name,
                       bool beside_value)
{
    struct column *column = &header->columns[header->count++];
    *column = (struct column){xstrdup(name), role_of(name, beside_value)};
    header->named += *name != '\0';
    if (column->role == COLUMN_IGNORED)
        return;
    uint64_t key = hash_text(HASH_SEED, name);
    if (map_get(seen, key)) {
        column->role = COLUMN_IGNORED;
        header->has_duplicates = true;
    }
    map_put(seen, key, column);
    if (column->role == COLUMN_COUNTER &&
        (!header->step || find(counters, name) < find(counters, header->step->name)))
        header->step = column;
}

bool csv_header_read(struct csv_header *header, const struct csv_row *row)
{
    if (row->count == 0 || row->count > CSV_MAX_CELLS)
        return false;
    header->columns = xcalloc(row->count, sizeof *header->columns);
    header->separator = row->separator;
    struct map seen = {0};
    size_t numbers = 0;
    bool has_value = false;
    for (size_t i = 0; i < row->count; i++)
        has_value |= is_value_name(csv_row_cell(row, i));
    for (size_t i = 0; i < row->count; i++) {
        const char *name = csv_row_cell(row, i);
        double number;
        /* numpy.savetxt() writes its header as a comment. */
        add_column(header, &seen, i == 0 ? name + strspn(name, "# ") : name, has_value);
        numbers += csv_row_number(row, i, &number);
    }
    map_free(&seen);

    bool is_title = header->named < 2 && !*header->columns[header->count - 1].name;
    if (!is_title && (numbers == 0 || (header->step && header->named > 2)))
        return true;
    csv_header_free(header);
    return false;
}

void csv_header_free(struct csv_header *header)
{
    for (size_t i = 0; i < header->count; i++)
        free(header->columns[i].name);
    free(header->columns);
    *header = (struct csv_header){0};
}

bool csv_header_is_log(const struct csv_header *header, const char *file_name)
{
    bool has_metric = false;
    for (size_t i = 0; i < header->count; i++) {
        if (find(sample_columns, header->columns[i].name))
            return false;
        has_metric |= has_word(metric_words, header->columns[i].name);
    }
    /* Without a counter, the rows of "results.csv" are more likely classes or models than steps. */
    if (!header->step)
        return has_metric && has_word("log logs history progress", file_name);
    return has_metric || has_word(log_words, file_name);
}

bool is_counter_name(const char *name)
{
    return find(counters, name);
}

bool is_value_name(const char *name)
{
    return find("value", name);
}

bool is_csv_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && find("csv tsv", dot + 1);
}
